// The frame of one job: its name, actions and tabs, or its progress or failure.

import { apiUrl, get, poll, request, result } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { forBrowser } from "../lib/faults.js";
import { moment, plural } from "../lib/format.js";
import { jobName, shortId } from "../lib/names.js";
import { go, jobLink, reload } from "../lib/route.js";
import { openDialog, showError } from "../parts/dialog.js";
import { downloadMenu } from "../parts/downloads.js";
import { labelChips } from "../parts/labels.js";
import { lenderLine } from "../parts/lender.js";
import { isActive, progressBar, stateTag } from "../parts/status.js";
import { openRerun } from "../parts/upload.js";
import { standingTags, verdictNotice } from "../parts/verdict.js";
import { button, empty, errorNotice, faultNotice } from "../parts/widgets.js";
import { allocationsView } from "./allocations.js";
import { contextsView } from "./contexts.js";
import { decisionsView } from "./decisions.js";
import { diffView } from "./diff.js";
import { flatView } from "./flat.js";
import { graphView } from "./graph.js";
import { icicleView } from "./icicle.js";
import { overviewView } from "./overview.js";
import { sweepView } from "./sweep.js";
import { treeView } from "./tree.js";

/** @import { Child } from "../lib/dom.js" */

/**
 * @template Seen
 * @typedef {[name: string, title: string, view: (visit: Seen) => Promise<Child>][]} Tabs
 */

/** @type {Tabs<HeapVisit>} */
const HEAP_TABS = [
  ["", "Overview", overviewView],
  ["contexts", "Contexts", contextsView],
  ["allocations", "Allocations", allocationsView],
  ["graph", "Graph", graphView],
  ["icicle", "Icicle", icicleView],
  ["sweep", "Sweep", sweepView],
  ["diff", "Compare", diffView],
];

/** @type {Tabs<JobVisit>} */
const CONTEXTUAL_TABS = [
  ["", "Overview", decisionsView],
  ["tree", "Context tree", treeView],
  ["flat", "Flat profile", flatView],
];

/** @param {Api.Job} job */
function confirmDelete(job) {
  const about = h("p", {}, `${jobName(job)} (${shortId(job)}) and its results will be gone for good.`);
  openDialog("Delete this job?", about, {
    text: "Delete",
    writes: true,
    run: () => request("DELETE", apiUrl(`jobs/${job.id}`)).then(() => go("#/")),
  });
}

/**
 * @param {Api.Job} job
 * @param {Api.Report | null} report Of a heap job.
 */
function heading(job, report = null) {
  const cancel = () => request("POST", apiUrl(`jobs/${job.id}/cancel`)).then(reload, showError);
  const others = job.file_count > 1 && `and ${plural(job.file_count - 1, "more file")} · `;
  return h(
    "div",
    "toolbar",
    h("h1", "clipped", jobName(job)),
    h("span", "muted", others, h("code", { title: job.id }, shortId(job)), ` · ${moment(job.created_at)}`),
    standingTags(job),
    labelChips(job),
    h("span", "spacer"),
    isActive(job) ? button("Cancel the job", cancel) : button("Rerun", () => openRerun(job), { "data-key": "r" }),
    job.kind && downloadMenu(job, report),
    button("Delete", () => confirmDelete(job)),
  );
}

/** @param {JobVisit} visit */
function progress({ job, signal }) {
  const panel = h("section", { class: "card welcome", role: "status" }, stateTag(job), progressBar(job));
  const step = async () => {
    /** @type {Api.Job} */
    const now = await get(`jobs/${job.id}`, { wait: 0.5 }, signal);
    if (isActive(now)) fill(panel, stateTag(now), progressBar(now));
    else reload();
    return isActive(now) ? 50 : null;
  };
  void poll(signal, 50, step, reload);
  return panel;
}

/** @param {Api.Job} job */
function failure(job) {
  const mend = job.error && button("Rerun with other files or options", () => openRerun(job));
  return h("section", "card welcome", stateTag(job), job.error && faultNotice(forBrowser(job.error)), mend);
}

/**
 * @template {JobVisit} Seen
 * @param {Tabs<Seen>} tabs
 * @param {string} tab
 * @param {Seen} visit
 */
async function tabbed(tabs, tab, visit) {
  const links = tabs.map(([name, title], index) => {
    const href = jobLink(visit.job, name);
    return h("a", { id: `tab-${name}`, href, "aria-current": name === tab && "page", "data-key": index + 1 }, title);
  });
  const view = tabs.find(([name]) => name === tab)?.[2];
  const content = view ? await view(visit).catch(errorNotice) : empty("This job has no such view.");
  return [h("nav", { class: "tabs", "aria-label": "Views" }, links), h("div", "view", content)];
}

/**
 * @param {string} id
 * @param {string} tab
 * @param {Visit} visit
 * @returns {Promise<Child>}
 */
export async function jobView(id, tab, visit) {
  /** @type {Api.Job} */
  const job = await get(`jobs/${id}`, {}, visit.signal);
  const lender = await lenderLine({ ...visit, job });
  if (isActive(job)) return [heading(job), lender, progress({ ...visit, job })];
  if (!job.kind) return [heading(job), lender, failure(job)];
  if (job.kind === "contextual")
    return [heading(job), verdictNotice(job), await tabbed(CONTEXTUAL_TABS, tab, { ...visit, job })];
  /** @type {Api.Report} */
  const report = await result({ ...visit, job }, "report");
  return [heading(job, report), lender, verdictNotice(job), await tabbed(HEAP_TABS, tab, { ...visit, job, report })];
}
