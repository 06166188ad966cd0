// What stands above the list of a label's jobs: those that builds get now, their history, and what shipped.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment, size } from "../lib/format.js";
import { jobName, shortId } from "../lib/names.js";
import { jobLink } from "../lib/route.js";
import { stat } from "../parts/widgets.js";
import { historyCard } from "./history.js";
import { releasesCard } from "./releases.js";

const MOST_JOBS = 200;

/**
 * @param {string} role
 * @param {Api.Job | null} job
 */
function currentJob(role, job) {
  if (!job) return stat(role, "None", "no such job has passed or been accepted");
  const facts = [shortId(job), moment(job.created_at), job.headline && `${size(job.headline.hinted_bytes)} hinted`];
  return stat(role, h("a", { class: "clipped", href: jobLink(job) }, jobName(job)), facts.filter(Boolean).join(" · "));
}

/** @param {Api.Current} current */
const currentCard = ({ profile, baseline }) =>
  h(
    "section",
    "card answer current",
    h(
      "div",
      "stats",
      currentJob("The profile that links take", profile),
      currentJob("The baseline of gates", baseline),
    ),
  );

/**
 * Builds look jobs up by one label, so several have only a history. `current` are the ids of the jobs that they get.
 * @param {string[]} labels
 * @param {AbortSignal} signal
 */
export async function labelStory(labels, signal) {
  const [label, other] = labels;
  if (!label) return { cards: null, current: [] };
  /** @type {Api.JobPage} */
  const history = await get("jobs", { label: labels, state: "succeeded", limit: MOST_JOBS }, signal);
  if (other) return { cards: await historyCard(history, signal), current: [] };
  /** @type {[Api.Current, HTMLElement | null, HTMLElement | null]} */
  const [current, chart, releases] = await Promise.all([
    get("current", { label }, signal),
    historyCard(history, signal),
    releasesCard(label, history.jobs, signal),
  ]);
  return {
    cards: [history.jobs.length > 0 && currentCard(current), chart, releases],
    current: [current.profile, current.baseline].flatMap((job) => job?.id ?? []),
  };
}
