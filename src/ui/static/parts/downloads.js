// Saving a job's results.

import { apiUrl, request, token } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { shortId } from "../lib/names.js";
import { showError } from "./dialog.js";

/** @type {Record<string, Record<string, string>>} */
const DOWNLOADS = {
  heap: { plan: "Plan", report: "Report", program: "Program", "graph.dot": "Whole graph, for Graphviz" },
  target: { edits: "Edits to the target" },
  memprof: { "profile.memprofdata": "Profile, indexed for clang", "profile.yaml": "Profile, as YAML" },
  profile: {
    "profile.pprof": "Profile, for pprof",
    "profile.folded": "Profile, as folded stacks",
  },
  contextual: {
    report: "Report",
    flat: "Flat profile",
    "graph.dot": "Whole tree, for Graphviz",
    "profile.ctxprof": "Profile, as a bitstream",
    "profile.yaml": "Profile, as YAML",
  },
};

/**
 * @param {Api.Job} job
 * @param {string} name
 */
export const fileName = (job, name) => `${shortId(job)}-${name}${name.includes(".") ? "" : ".json"}`;

/**
 * @param {Blob} blob
 * @param {string} download
 */
export function saveBlob(blob, download) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * A link would hide a refusal, so the answer is fetched first.
 * @param {string} href
 * @param {string} download
 */
async function save(href, download) {
  const response = await request("GET", href);
  if (token() !== null) return saveBlob(await response.blob(), download);
  // Without a token to send, a link can stream gigabytes to the disk.
  await response.body?.cancel();
  h("a", { href, download }).click();
}

/**
 * @param {Api.Job} job
 * @param {string} route
 * @param {string} text
 */
export function downloadLink(job, route, text) {
  const link = h("a", { href: apiUrl(`jobs/${job.id}/${route}`), download: fileName(job, route) }, text);
  link.onclick = (event) => {
    event.preventDefault();
    save(link.href, link.download).catch(showError);
  };
  return link;
}

/**
 * Offers only what the job has.
 * @param {Api.Job} job
 * @param {Api.Report | null} report Of a heap job.
 */
export function downloadMenu(job, report) {
  const routes = {
    ...DOWNLOADS[job.kind ?? ""],
    ...(report?.target && DOWNLOADS.target),
    ...(report?.upload.has_profile && !report.recording && DOWNLOADS.memprof),
    ...(report?.upload.has_profile && DOWNLOADS.profile),
  };
  const menu = h("div", { id: "downloads", class: "menu", popover: true });
  fill(
    menu,
    Object.entries(routes).map(([route, text]) => downloadLink(job, route, text)),
    report && !report.upload.has_profile && h("small", {}, "This job has no heap profile to export."),
  );
  const opener = h("button", { type: "button", popovertarget: menu.id }, "Download");
  menu.ontoggle = () => {
    const { bottom, right } = opener.getBoundingClientRect();
    menu.style.inset = `${bottom + 4}px auto auto ${Math.max(4, right - menu.offsetWidth)}px`;
  };
  menu.onclick = () => menu.hidePopover();
  return [opener, menu];
}
