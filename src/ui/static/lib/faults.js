// The API's errors speak to programs, of routes, headers and parameters. These words are for someone in a browser.

const STALE_LINK = "the link may be mistyped, or meant for another job; choose a tab above to start afresh";

/** @type {Record<string, { cause?: string, remedy: string }>} */
const WORDS = {
  empty_upload: { cause: "there is nothing in the files that you chose", remedy: "choose a file that is not empty" },
  malformed_upload: { remedy: "choose the files again" },
  unauthorized: { remedy: "press Token in the top bar, and enter one that the server knows" },
  read_only_token: { remedy: "press Token in the top bar, and enter a write token" },
  job_not_found: { remedy: "it may have been deleted, or have grown too old to be kept" },
  binary_not_found: { remedy: "add the executable to the job’s files" },
  not_ready: { remedy: "wait until it has finished" },
  invalid_label: { remedy: "write one on each line, such as branch=main" },
  internal: { remedy: "try again, and if it fails again ask whoever runs the server to look in its log" },
  not_found: { remedy: STALE_LINK },
  wrong_job_kind: { remedy: "choose a job that has a heap profile" },
};

/** What the API says in place of a remedy when a value cannot be read at all. */
const SEE_THE_REFERENCE = /\/docs|next_cursor/;

/**
 * @param {Api.Fault} fault
 * @returns {Api.Fault}
 */
export function forBrowser(fault) {
  if (!SEE_THE_REFERENCE.test(fault.remedy)) return { ...fault, ...WORDS[fault.code] };
  return { ...fault, remedy: fault.code === "invalid_option" ? "correct it, or leave its box empty" : STALE_LINK };
}
