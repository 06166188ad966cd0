// A job's state and labels, as the list and the job's own page show them.

import { h } from "../lib/dom.js";
import { withQuery } from "../lib/route.js";
import { labelsOf } from "./options.js";

/** @param {Api.Job} job */
export const isActive = (job) => job.state === "queued" || job.state === "running";

/** @param {Api.Job} job */
export const stateTag = (job) => h("span", `state ${job.state}`, job.state);

/** @param {Api.Job} job */
export const progressBar = (job) =>
  h(
    "span",
    "row",
    h("progress", { value: job.progress, "aria-label": "Progress" }),
    h("span", "muted", job.stage ?? "waiting for a worker"),
  );

/**
 * Each label leads to the jobs that have it, and those in `filters` too.
 * @param {Api.Job} job
 * @param {string[]} filters
 */
export function labelChips(job, filters = []) {
  const chip = (/** @type {string} */ label) =>
    h(
      "a",
      { class: "chip", title: label, href: withQuery("#/", { label: [...new Set([...filters, label])] }) },
      h("span", {}, label),
    );
  return h("span", "chips", labelsOf(job).map(chip));
}
