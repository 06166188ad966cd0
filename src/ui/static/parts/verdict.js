// Whether a job counts for its labels, and accepting one that does not.

import { apiUrl, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment, sentence } from "../lib/format.js";
import { jobName, shortId } from "../lib/names.js";
import { reload } from "../lib/route.js";
import { openDialog } from "./dialog.js";
import { labelsOf } from "./labels.js";
import { button } from "./widgets.js";

/** @param {Api.Job} job */
export const counts = (job) => job.kind === "heap" && (job.verdict === "passed" || job.verdict === "accepted");

/**
 * A word or two for each thing that sets a job apart from a profile that passed.
 * @param {Api.Job} job
 */
export function standing(job) {
  const unsettled = job.profile_job ? "not shipped" : "gate not checked";
  const words = { passed: null, pending: unsettled, failed: "failed a gate", trial: "trial", accepted: "accepted" };
  const verdict = job.kind || job.verdict === "trial" ? words[job.verdict] : null;
  return [job.profile_job && "link", job.shipped_at && "shipped", verdict].flatMap((word) => (word ? [word] : []));
}

/** @param {Api.Job} job */
export const standingTags = (job) =>
  standing(job).map((word) => h("span", { class: "standing", "data-word": word }, word));

/** @param {Api.Job} job */
function confirmAccept(job) {
  const role = job.profile_job ? "baseline" : "profile and the baseline";
  const effect = `${jobName(job)} (${shortId(job)}) becomes the ${role} of ${labelsOf(job).join(", ")}.`;
  const reasons = job.shortfalls.map((shortfall) => h("p", "notice error", sentence(shortfall)));
  const about = [h("p", {}, effect, " The next build will use it."), reasons];
  openDialog("Accept this job?", about, {
    text: "Accept",
    writes: true,
    run: () => request("POST", apiUrl(`jobs/${job.id}/accept`)).then(reload),
  });
}

/**
 * Only a heap job with a label can be found by a build.
 * @param {Api.Job} job
 */
export const acceptButton = (job) =>
  job.kind === "heap" && labelsOf(job).length > 0 && button("Accept", () => confirmAccept(job));

/**
 * Why a job that has succeeded does not count, or that it was made to.
 * @param {Api.Job} job
 */
export function verdictNotice(job) {
  const origin = job.rerun_of && h("a", { href: `#/jobs/${job.rerun_of}` }, `job ${shortId({ id: job.rerun_of })}`);
  const unsettled = job.profile_job
    ? "Its link has not delivered an output: it is still at work, or was stopped."
    : "Its gates have not been checked: the command is still at work, or was stopped.";
  const texts = {
    passed: null,
    pending: [unsettled],
    failed: ["It failed a gate. ", job.shortfalls.map(sentence).join(" ")],
    trial: ["This is a trial of ", origin, "."],
    accepted: [
      `It was accepted on ${moment(job.accepted_at ?? job.created_at)}`,
      origin && ", as a trial of ",
      origin,
      ".",
    ],
  };
  const text = texts[job.verdict];
  if (!text) return null;
  const isPassedOver = job.kind === "heap" && !counts(job) && labelsOf(job).length > 0;
  return h(
    "div",
    { class: `notice verdict ${job.verdict === "failed" ? "error" : "plain"}`, role: "status" },
    h("p", {}, text, isPassedOver && " Builds pass it over unless it is accepted."),
    isPassedOver && acceptButton(job),
  );
}
