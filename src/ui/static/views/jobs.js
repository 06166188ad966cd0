// All jobs, newest first, kept up to date.

import { get, poll } from "../lib/api.js";
import { fill, h, keepingFocus } from "../lib/dom.js";
import { count, moment, percent, plural, share, size } from "../lib/format.js";
import { jobName, shortId } from "../lib/names.js";
import { go, here, jobLink, reload } from "../lib/route.js";
import { lineChart } from "../parts/chart.js";
import { labelChips, labelsOf, parseLabel } from "../parts/labels.js";
import { isActive, progressBar, stateTag } from "../parts/status.js";
import { openUpload } from "../parts/upload.js";
import { button, card, choice, empty, filterChip, meter, pager, searchBox, table } from "../parts/widgets.js";

const TREND_JOBS = 200;
const MOST_LABELS = 4;

/** @param {Api.Job} job */
function outcome(job) {
  if (isActive(job)) return progressBar(job);
  if (job.error) return h("span", { class: "clipped muted", title: job.error.cause }, job.error.cause);
  if (!job.score) return job.kind && h("span", "muted", "Contextual profile");
  const { hinted_bytes: hinted, cold_bytes: cold, wrongly_cold_bytes: wrong } = job.score;
  if (cold === 0) return h("span", "muted", "Nothing needs a plan");
  return h(
    "span",
    "gain",
    meter(cold, [[hinted, "var(--cold)"]]),
    h("b", {}, percent(hinted, cold)),
    h("span", "muted", `of ${size(cold)}`),
    wrong > 0 && h("small", "bad", `${size(wrong)} wrongly cold`),
  );
}

/**
 * @param {Api.Job[]} jobs
 * @param {string[]} filters
 */
function jobTable(jobs, filters) {
  const row = (/** @type {Api.Job} */ job) => [
    h(
      "a",
      { class: "job", id: `job-${job.id}`, href: jobLink(job) },
      h("b", "clipped", jobName(job)),
      h("small", {}, h("code", {}, shortId(job)), ` · ${plural(job.file_count, "file")} · ${size(job.file_bytes)}`),
    ),
    labelChips(job, { filters, most: MOST_LABELS }),
    stateTag(job),
    outcome(job),
    job.score && count(job.score.function_clones),
    h("time", { datetime: job.created_at, title: job.created_at }, moment(job.created_at)),
  ];
  return table(
    ["Job", "Labels", "State", "Hinted, of the cold bytes that need a plan", ">Clones", ">Submitted"],
    jobs.map(row),
  );
}

/** @param {Api.Job[]} jobs Newest first. */
function trend(jobs) {
  const points = jobs.toReversed().flatMap((job) => {
    if (!job.score?.cold_bytes) return [];
    const { hinted_bytes: hinted, cold_bytes: cold, function_clones: clones } = job.score;
    const label = `${moment(job.created_at)}, ${jobName(job)}: ${percent(hinted, cold)} of ${size(cold)}, with ${plural(clones, "clone")}`;
    return [{ x: Date.parse(job.created_at), y: share(hinted, cold), label, choose: () => go(jobLink(job)) }];
  });
  const [first, last] = [points[0], points.at(-1)];
  if (!first || !last || first === last) return null;
  const chart = lineChart({
    title: "Each point is a job. Click one to open it.",
    height: 170,
    x: { least: first.x, most: last.x, ticks: [first.x, (first.x + last.x) / 2, last.x], format: moment },
    y: { least: 0, most: 1, ticks: [0, 0.5, 1], format: (value) => `${100 * value}%` },
    points,
  });
  return card(
    "Hinted share over time",
    `${percent(first.y, 1)} → ${percent(last.y, 1)} in ${plural(points.length, "job")}`,
    chart,
  );
}

const welcome = () =>
  h(
    "div",
    "welcome",
    h("h2", {}, "Drop a heap profile anywhere on this page"),
    h("p", "muted", "coldcall plans the clones that let its cold memory be hinted, and shows what is missed and why."),
    button("Choose files", openUpload, { class: "primary" }),
    h("code", {}, `coldcall submit app.memprofdata --server ${new URL(".", location.href).href}`),
  );

/** @param {Visit} visit */
export async function jobsView({ query, signal }) {
  const [label, state] = [query.getAll("label"), query.get("state") ?? ""];
  const [chart, list, known] = [h("div"), h("div"), h("datalist", { id: "labels" })];
  let shown = "";

  const refresh = async () => {
    /** @type {Api.JobPage} */
    const page = await get("jobs", { label, state, cursor: query.get("cursor") }, signal);
    if (JSON.stringify(page) !== shown) {
      /** @type {Api.JobPage | null} */
      const history =
        label.length > 0 ? await get("jobs", { label, state: "succeeded", limit: TREND_JOBS }, signal) : null;
      const none = query.size > 0 ? empty("No job matches these filters.") : welcome();
      shown = JSON.stringify(page);
      fill(chart, history && trend(history.jobs));
      fill(
        known,
        [...new Set(page.jobs.flatMap(labelsOf))].map((value) => h("option", { value })),
      );
      keepingFocus(() =>
        fill(
          list,
          h("section", "card jobs stacking", page.jobs.length > 0 ? jobTable(page.jobs, label) : none),
          pager(query.has("cursor"), page.next_cursor),
        ),
      );
    }
    return page.jobs.some(isActive) ? 700 : 4000;
  };
  void poll(signal, await refresh(), refresh, reload);

  const search = searchBox("Filter by label: key=value", null);
  Object.assign(search, { pattern: "[^=]+=.*", title: "key=value", required: true }).setAttribute("list", known.id);
  const form = h("form", {}, search, known);
  form.onsubmit = (event) => {
    event.preventDefault();
    // A job has one value for a key, so a new value replaces the old.
    const [key, value] = parseLabel(search.value);
    go(here({ label: [...label.filter((other) => !other.startsWith(`${key}=`)), `${key}=${value}`], cursor: null }));
  };
  const filters = label.map((pair) => filterChip(pair, { label: label.filter((other) => other !== pair) }));
  /** @type {[string, string][]} */
  const states = [
    ["", "All"],
    ["queued", "Queued"],
    ["running", "Running"],
    ["succeeded", "Succeeded"],
    ["failed", "Failed"],
    ["cancelled", "Cancelled"],
  ];
  const toolbar = h(
    "div",
    "toolbar",
    h("h1", {}, "Jobs"),
    form,
    filters,
    h("span", "spacer"),
    choice("state", state, states, { cursor: null }),
  );
  return [toolbar, chart, list];
}
