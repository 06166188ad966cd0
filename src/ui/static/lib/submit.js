// Makes jobs. `fetch` cannot tell how far an upload has got.

import { ApiError, apiUrl, credentials, refusal, request, unreachable } from "./api.js";

/**
 * A browser refuses to read a file that has changed since it was chosen, and reports that as a network error.
 * @param {File[]} files
 */
async function whyNotSent(files) {
  for (const file of files) {
    try {
      await file.slice(0, 1).arrayBuffer();
    } catch {
      const cause = "the file has changed or moved since you chose it";
      return new ApiError({ code: "file_changed", file: file.name, cause, remedy: "remove it, and choose it again" });
    }
  }
  return unreachable();
}

/**
 * @param {XMLHttpRequest} upload
 * @returns {Promise<Api.Job>}
 */
async function jobOf(upload) {
  const headers = { "content-type": upload.getResponseHeader("content-type") ?? "" };
  const response = new Response(upload.responseText, { status: upload.status, headers });
  if (!response.ok) throw await refusal(response);
  return response.json();
}

/**
 * Leaves no job behind if it is cancelled. Once all is sent it is too late to abort, so the job is deleted instead.
 * @param {string} url
 * @param {File[]} files
 * @param {(share: number) => void} onProgress
 * @param {AbortSignal} cancelled
 */
export async function submit(url, files, onProgress, cancelled) {
  const body = new FormData();
  files.forEach((file) => body.append("file", file));
  const upload = new XMLHttpRequest();
  upload.open("POST", url);
  Object.entries(credentials()).forEach((header) => upload.setRequestHeader(...header));
  let isSent = files.length === 0;
  upload.upload.onprogress = (event) => onProgress(event.loaded / event.total);
  upload.upload.onload = () => (isSent = true);
  cancelled.addEventListener("abort", () => isSent || upload.abort());
  await new Promise((resolve) => {
    upload.onloadend = resolve;
    upload.send(files.length > 0 ? body : null);
  });
  if (upload.status === 0) throw cancelled.aborted ? cancelled.reason : await whyNotSent(files);

  const job = await jobOf(upload);
  if (cancelled.aborted) await request("DELETE", apiUrl(`jobs/${job.id}`));
  cancelled.throwIfAborted();
  return job;
}
