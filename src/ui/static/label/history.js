// The bytes that a label's jobs hint, over time.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment, plural, size } from "../lib/format.js";
import { jobName } from "../lib/names.js";
import { go, jobLink } from "../lib/route.js";
import { axisTo, lineChart } from "../parts/chart.js";
import { counts, standing } from "../parts/verdict.js";
import { card } from "../parts/widgets.js";

/** @type {Map<string, number>} */
const fromReports = new Map();

/**
 * As gates count them. Only the report says it of a job from before there were headlines.
 * @param {Api.Job} job
 * @param {AbortSignal} signal
 */
async function hintedBytes(job, signal) {
  if (job.headline) return job.headline.hinted_bytes;
  if (!fromReports.has(job.id)) {
    /** @type {Api.Report} */
    const { ledger } = await get(`jobs/${job.id}/report`, {}, signal);
    fromReports.set(job.id, ledger.cold_bytes - ledger.missed_bytes);
  }
  return fromReports.get(job.id) ?? 0;
}

/**
 * @param {Api.JobPage} history The jobs that succeeded, newest first.
 * @param {AbortSignal} signal
 */
export async function historyCard({ jobs, next_cursor: older }, signal) {
  const point = async (/** @type {Api.Job} */ job) => {
    const hinted = await hintedBytes(job, signal);
    const label = [`${moment(job.created_at)}, ${jobName(job)}: ${size(hinted)}`, ...standing(job)].join(" · ");
    return { x: Date.parse(job.created_at), y: hinted, label, isOffLine: !counts(job), choose: () => go(jobLink(job)) };
  };
  const heapJobs = jobs.filter((job) => job.kind === "heap");
  const points = await Promise.all(heapJobs.toReversed().map(point));
  const [first, last] = [points[0], points.at(-1)];
  if (!first || !last || first === last) return null;
  const chart = lineChart({
    title: "Each point is a job. Click one to open it.",
    height: 190,
    x: { least: first.x, most: last.x, ticks: [first.x, last.x], format: moment },
    y: axisTo(Math.max(...points.map(({ y }) => y)), size),
    points,
  });
  const counted = points.filter((point) => !point.isOffLine);
  const apart = points.length - counted.length;
  const notes = [
    apart > 0 && `${plural(apart, "violet point")} off the line: trials, failed gates, and links that did not ship.`,
    older !== null && `Only the newest ${jobs.length} jobs are drawn.`,
  ].filter(Boolean);
  return card(
    "Hinted bytes over time",
    counted.length > 1 &&
      `${size(counted[0]?.y ?? 0)} → ${size(counted.at(-1)?.y ?? 0)} in ${plural(counted.length, "job")}`,
    chart,
    notes.length > 0 && h("p", "footnote", notes.join(" ")),
  );
}
