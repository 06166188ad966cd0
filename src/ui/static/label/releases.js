// What shipped under a label or from its profiles, with what each release was predicted to touch and what it did.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment, percent, size } from "../lib/format.js";
import { jobLink } from "../lib/route.js";
import { jobCell } from "../parts/job-cell.js";
import { labelsOf } from "../parts/labels.js";
import { card, table } from "../parts/widgets.js";

const LINKS_SEARCHED = 200;
const MOST_ROWS = 20;

/**
 * Newest first. `isWhole` says that no older link was left unsearched.
 * @param {string} label
 * @param {Api.Job[]} history
 * @param {AbortSignal} signal
 */
async function findReleases(label, history, signal) {
  /** @type {Api.JobPage} */
  const links = await get("jobs", { link: "true", state: "succeeded", limit: LINKS_SEARCHED }, signal);
  const profiles = new Set(history.map((job) => job.id));
  const borrows = (/** @type {Api.Job} */ link) =>
    profiles.has(link.profile_job ?? "") || (link.lender !== null && labelsOf(link.lender).includes(label));
  const byId = new Map([...history, ...links.jobs.filter(borrows)].map((job) => [job.id, job]));
  const releases = [...byId.values()].filter((job) => job.shipped_at);
  releases.sort((a, b) => Date.parse(b.shipped_at ?? "") - Date.parse(a.shipped_at ?? ""));
  return { releases, isWhole: links.next_cursor === null };
}

/**
 * @param {Api.Job} release
 * @param {Api.Job[]} recordings Newest first.
 */
function outcomeCells({ headline, shipped_build_id: buildId }, recordings) {
  const unknown = (/** @type {string} */ why) => h("span", "muted", why);
  const predicted = headline?.recording?.predicted_touched_bytes;
  const isOfIt = (/** @type {Api.Job} */ job) => job.headline?.recording?.build_ids.includes(buildId ?? "");
  const recording = recordings.find((job) => !job.rerun_of && isOfIt(job));
  const touched = recording?.headline?.recording?.touched_bytes ?? 0;
  const found = recording && [
    h("a", { href: jobLink(recording) }, `${size(touched)} on ${moment(recording.created_at)}`),
    predicted !== undefined && h("span", "muted", ` · ${percent(touched, predicted)} of the prediction`),
  ];
  return [
    headline ? size(headline.hinted_bytes) : unknown("see its page"),
    predicted === undefined ? unknown("not from a recording") : size(predicted),
    found ?? unknown(buildId ? "not recorded yet" : "its build id is not known"),
  ];
}

/**
 * @param {string} label
 * @param {Api.Job[]} history The label's jobs that succeeded.
 * @param {AbortSignal} signal
 */
export async function releasesCard(label, history, signal) {
  const { releases, isWhole } = await findReleases(label, history, signal);
  if (releases.length === 0) return null;
  const shown = releases.slice(0, MOST_ROWS);
  const builds = shown.flatMap((release) => release.shipped_build_id ?? []);
  /** @type {Pick<Api.JobPage, "jobs">} */
  const { jobs: recordings } =
    builds.length > 0 ? await get("jobs", { recorded_build: builds, limit: 1000 }, signal) : { jobs: [] };
  const row = (/** @type {Api.Job} */ release) => [
    jobCell(release, jobLink(release)),
    moment(release.shipped_at ?? ""),
    ...outcomeCells(release, recordings),
  ];
  const headings = ["Release", ">Shipped", ">Hinted", ">Predicted to touch", ">Touched when recorded"];
  const isCut = shown.length < releases.length || !isWhole;
  return card(
    "What shipped",
    "Links with this label, or from its profiles",
    h("div", "releases stacking", table(headings, shown.map(row))),
    isCut && h("p", "footnote", `These are the newest ${shown.length}. There may be older ones.`),
  );
}
