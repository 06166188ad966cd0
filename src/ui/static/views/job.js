// The frame of one job: its name, actions and tabs, or its progress or failure.

import { apiUrl, get, poll, request } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { jobName, moment, plural, shortId } from "../lib/format.js";
import { go, jobLink, reload } from "../lib/route.js";
import { openDialog, showError } from "../parts/dialog.js";
import { downloadMenu } from "../parts/downloads.js";
import { openRerun } from "../parts/options.js";
import { isActive, labelChips, progressBar, stateTag } from "../parts/status.js";
import { button, empty, errorNotice, faultNotice } from "../parts/widgets.js";
import { allocationsView } from "./allocations.js";
import { contextsView } from "./contexts.js";
import { decisionsView } from "./decisions.js";
import { diffView } from "./diff.js";
import { graphView } from "./graph.js";
import { icicleView } from "./icicle.js";
import { overviewView } from "./overview.js";
import { sweepView } from "./sweep.js";
import { treeView } from "./tree.js";

/** @import { Child } from "../lib/dom.js" */

/** @type {Record<"heap" | "contextual", [name: string, title: string, view: (visit: JobVisit) => Promise<Child>][]>} */
const TABS = {
  heap: [
    ["", "Overview", overviewView],
    ["contexts", "Contexts", contextsView],
    ["allocations", "Allocations", allocationsView],
    ["graph", "Graph", graphView],
    ["icicle", "Icicle", icicleView],
    ["sweep", "Sweep", sweepView],
    ["diff", "Compare", diffView],
  ],
  contextual: [
    ["", "Overview", decisionsView],
    ["tree", "Context tree", treeView],
  ],
};

const DOWNLOADS = {
  heap: {
    plan: "Plan",
    report: "Report",
    program: "Program",
    "graph.dot": "Graph, for Graphviz",
    "profile.memprofdata": "Profile, indexed for clang",
    "profile.yaml": "Profile, as YAML",
    "profile.pprof": "Profile, for pprof",
    "profile.folded": "Profile, as folded stacks",
  },
  contextual: {
    report: "Report",
    flat: "Flat profile",
    "graph.dot": "Tree, for Graphviz",
    "profile.ctxprof": "Profile, as a bitstream",
    "profile.yaml": "Profile, as YAML",
  },
};

/** @param {Api.Job} job */
function confirmDelete(job) {
  const about = h("p", {}, `${jobName(job)} (${shortId(job)}) and its results will be gone for good.`);
  openDialog("Delete this job?", about, {
    text: "Delete",
    run: () => request("DELETE", apiUrl(`jobs/${job.id}`)).then(() => go("#/")),
  });
}

/** @param {Api.Job} job */
function heading(job) {
  const cancel = () => request("POST", apiUrl(`jobs/${job.id}/cancel`)).then(reload, showError);
  const others = job.file_count > 1 && `and ${plural(job.file_count - 1, "more file")} · `;
  return h(
    "div",
    "toolbar",
    h("h1", "clipped", jobName(job)),
    h("span", "muted", others, h("code", { title: job.id }, shortId(job)), ` · ${moment(job.created_at)}`),
    labelChips(job),
    job.profile_job && h("a", { href: `#/jobs/${job.profile_job}` }, "Its profile"),
    h("span", "spacer"),
    isActive(job) ? button("Cancel the job", cancel) : button("Rerun", () => openRerun(job), { "data-key": "r" }),
    job.kind && downloadMenu(job, DOWNLOADS[job.kind]),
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

/**
 * @param {string} id
 * @param {string} tab
 * @param {Visit} visit
 * @returns {Promise<Child>}
 */
export async function jobView(id, tab, visit) {
  /** @type {Api.Job} */
  const job = await get(`jobs/${id}`, {}, visit.signal);
  if (isActive(job)) return [heading(job), progress({ ...visit, job })];
  if (!job.kind)
    return [heading(job), h("section", "card welcome", stateTag(job), job.error && faultNotice(job.error))];
  const links = TABS[job.kind].map(([name, title], index) =>
    h(
      "a",
      { id: `tab-${name}`, href: jobLink(job, name), "aria-current": name === tab && "page", "data-key": index + 1 },
      title,
    ),
  );
  const view = TABS[job.kind].find(([name]) => name === tab)?.[2];
  const content = view ? await view({ ...visit, job }).catch(errorNotice) : empty("This job has no such view.");
  return [heading(job), h("nav", { class: "tabs", "aria-label": "Views" }, links), h("div", "view", content)];
}
