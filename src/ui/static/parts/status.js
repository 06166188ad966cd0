// A job's state, as the list and the job's own page show them.

import { h } from "../lib/dom.js";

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
