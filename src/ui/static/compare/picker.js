// Choosing the job to compare with.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment, size } from "../lib/format.js";
import { go, here, jobLink } from "../lib/route.js";
import { jobCell } from "../parts/job-cell.js";
import { labelChips, labelsOf } from "../parts/labels.js";
import { differences, settledOptions } from "../parts/options.js";
import { standingTags } from "../parts/verdict.js";
import { card, empty, searchBox, table } from "../parts/widgets.js";

/** For each of the job's labels, and of all jobs. */
const NEWEST = 50;
const MOST_LABELS = 4;

/**
 * Jobs that share the most labels come first, however many newer ones there are.
 * @param {JobVisit} visit
 */
async function candidates({ job, query, signal }) {
  const labels = labelsOf(job);
  /** @type {(label: string[]) => Promise<Api.JobPage>} */
  const newest = (label) =>
    get("jobs", { state: "succeeded", label, search: query.get("search"), limit: NEWEST }, signal);
  const pages = await Promise.all([labels, ...labels.map((label) => [label]), []].map(newest));
  const byId = new Map(pages.flatMap(({ jobs }) => jobs).map((other) => [other.id, other]));
  const others = [...byId.values()].filter((other) => other.kind === "heap" && other.id !== job.id);
  const shared = (/** @type {Api.Job} */ other) => labelsOf(other).filter((label) => labels.includes(label)).length;
  others.sort((a, b) => shared(b) - shared(a) || Date.parse(b.created_at) - Date.parse(a.created_at));
  return { others, isWhole: pages.at(-1)?.next_cursor === null };
}

/** @param {string | null} search */
function searchForm(search) {
  const box = searchBox("Search by name, label or id", search);
  const form = h("form", {}, box);
  form.onsubmit = (event) => {
    event.preventDefault();
    go(here({ search: box.value.trim() }));
  };
  return form;
}

/** @param {JobVisit} visit */
export async function basePicker(visit) {
  const { job, query } = visit;
  const { others, isWhole } = await candidates(visit);
  const optionsOf = (/** @type {Api.Job} */ other) => {
    const differing = differences(settledOptions(job), settledOptions(other));
    const chips = differing.map(({ name, to }) => h("code", {}, `${name}=${to}`));
    return chips.length > 0 ? h("span", "row", chips) : h("span", "muted", "the same");
  };
  const row = (/** @type {Api.Job} */ other) => [
    jobCell(other, jobLink(job, "diff", { base: other.id })),
    labelChips(other, { most: MOST_LABELS }),
    standingTags(other),
    optionsOf(other),
    other.headline ? size(other.headline.hinted_bytes) : `at least ${size(other.score?.hinted_bytes ?? 0)}`,
    moment(other.created_at),
  ];
  const headings = ["Base", "Labels", "", "Options that differ", ">Hinted", ">Submitted"];
  const none = query.get("search")
    ? "No other heap job has that text."
    : "There is no other job on a heap profile yet.";
  return [
    h("div", "toolbar", searchForm(query.get("search"))),
    card(
      "Choose a job to compare with",
      "Those with the same labels come first",
      others.length > 0 ? h("div", "jobs stacking", table(headings, others.map(row))) : empty(none),
      !isWhole && h("p", "footnote", `Listed: the newest ${NEWEST} of each label, and of all. Search for older ones.`),
    ),
  ];
}
