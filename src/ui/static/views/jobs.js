// All jobs, newest first, kept up to date. With a label, it is that label's page.

import { labelStory } from "../label/story.js";
import { get, poll } from "../lib/api.js";
import { fill, h, keepingFocus } from "../lib/dom.js";
import { count, moment, percent, plural, size } from "../lib/format.js";
import { go, here, jobLink, reload } from "../lib/route.js";
import { jobCell } from "../parts/job-cell.js";
import { labelChips, labelsOf, parseLabel } from "../parts/labels.js";
import { isActive, progressBar, stateTag } from "../parts/status.js";
import { openUpload } from "../parts/upload.js";
import { acceptButton, counts, standingTags } from "../parts/verdict.js";
import { button, choice, empty, filterChip, meter, pager, searchBox, table } from "../parts/widgets.js";

const MOST_LABELS = 4;

/** @param {Api.Job} job */
function outcome(job) {
  if (isActive(job)) return progressBar(job);
  if (job.error) return h("span", { class: "clipped muted", title: job.error.cause }, job.error.cause);
  if (!job.score) return job.kind && h("span", "muted", "Contextual profile");
  // A job from before there were headlines has only the part that needs a plan.
  const { hinted_bytes: hinted, cold_bytes: cold } = job.headline ?? job.score;
  const wrong = job.score.wrongly_cold_bytes;
  if (cold === 0) return h("span", "muted", job.headline ? "Nothing is cold" : "No clone could help: see its page");
  return h(
    "span",
    "gain",
    meter(cold, [[hinted, "var(--cold)"]]),
    h("b", {}, percent(hinted, cold)),
    h("span", "muted", `of ${size(cold)}${job.headline ? "" : " that needs a plan"}`),
    wrong > 0 && h("small", "bad", `${size(wrong)} wrongly cold`),
  );
}

/**
 * @param {Api.Job[]} jobs
 * @param {string[]} filters
 * @param {string[]} current The ids of the jobs that builds get for the label.
 */
function jobTable(jobs, filters, current) {
  const hasActions = filters.length > 0;
  const action = (/** @type {Api.Job} */ job) =>
    current.includes(job.id) ? h("b", {}, "Current") : !counts(job) && acceptButton(job);
  const row = (/** @type {Api.Job} */ job) => [
    jobCell(job, jobLink(job), {
      id: `job-${job.id}`,
      note: `${plural(job.file_count, "file")} · ${size(job.file_bytes)}`,
    }),
    labelChips(job, { filters, most: MOST_LABELS }),
    h("span", "row", stateTag(job), standingTags(job)),
    outcome(job),
    job.score && count(job.score.function_clones),
    h("time", { datetime: job.created_at, title: job.created_at }, moment(job.created_at)),
    ...(hasActions ? [action(job)] : []),
  ];
  const headings = ["Job", "Labels", "State", "Hinted, of the cold bytes", ">Clones", ">Submitted"];
  return table([...headings, ...(hasActions ? [""] : [])], jobs.map(row));
}

const welcome = () =>
  h(
    "div",
    "welcome",
    h("h2", {}, "Drop a recording or a heap profile anywhere on this page"),
    h("p", "muted", "coldcall plans the clones that let its cold memory be hinted, and shows what is missed and why."),
    button("Choose files", openUpload, { class: "primary" }),
    h("code", {}, `coldcall submit app.coldrec --server ${new URL(".", location.href).href}`),
  );

/** @param {Visit} visit */
export async function jobsView({ query, signal }) {
  const [label, state, link] = [query.getAll("label"), query.get("state") ?? "", query.get("link") ?? ""];
  const [story, list, known] = [h("div"), h("div"), h("datalist", { id: "labels" })];
  let shown = "";

  const refresh = async () => {
    /** @type {Api.JobPage} */
    const page = await get("jobs", { label, state, link, cursor: query.get("cursor") }, signal);
    if (JSON.stringify(page) !== shown) {
      const { cards, current } = await labelStory(label, signal);
      const none = query.size > 0 ? empty("No job matches these filters.") : welcome();
      shown = JSON.stringify(page);
      fill(story, cards);
      fill(
        known,
        [...new Set(page.jobs.flatMap(labelsOf))].map((value) => h("option", { value })),
      );
      keepingFocus(() =>
        fill(
          list,
          h("section", "card jobs stacking", page.jobs.length > 0 ? jobTable(page.jobs, label, current) : none),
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
  /** @type {[string, string][]} */
  const sorts = [
    ["", "Any"],
    ["false", "Profiles"],
    ["true", "Links"],
  ];
  const toolbar = h(
    "div",
    "toolbar",
    h("h1", {}, "Jobs"),
    form,
    filters,
    h("span", "spacer"),
    choice("link", link, sorts, { cursor: null }),
    choice("state", state, states, { cursor: null }),
  );
  return [toolbar, story, list];
}
