// The overview of a job on a contextual profile: what its decisions did.

import { result } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { jobLink } from "../lib/route.js";
import { card, empty, pager, stat, table, warnings } from "../parts/widgets.js";

const PAGE = 200;

/** @param {JobVisit} visit */
export async function decisionsView(visit) {
  /** @type {Api.ContextualReport} */
  const report = await result(visit, "report");
  const { decisions } = report;
  const start = Math.max(0, Math.trunc(Number(visit.query.get("cursor"))) || 0);
  const name = (/** @type {string} */ text) =>
    h("a", { href: jobLink(visit.job, "tree", { function: text }), title: text }, h("code", "trail", text));
  const row = (/** @type {Api.Decision} */ decision, /** @type {number} */ index) => [
    start + index + 1,
    decision.op,
    name(decision.caller),
    decision.callsite,
    name(decision.callee),
    count(decision.contexts),
    count(decision.contexts_with_callee),
    h("span", { class: decision.lost_contexts > 0 && "bad" }, count(decision.lost_contexts)),
  ];
  const headings = [
    ">#",
    "Decision",
    "Caller",
    ">Call site",
    "Callee",
    ">Caller’s contexts",
    ">With the callee",
    ">Contexts lost",
  ];
  const answer =
    decisions.length > 0
      ? `After ${plural(decisions.length, "decision")}, ${count(report.contexts_after)} of ${plural(report.contexts_before, "context")} remain`
      : `A contextual profile of ${plural(report.contexts_after, "context")}`;
  const stats = [
    stat("Roots", count(report.roots)),
    stat("Contexts", count(report.contexts_after)),
    stat("Functions", count(report.functions)),
  ];
  const list =
    decisions.length > 0
      ? h("div", "stacking", table(headings, decisions.slice(start, start + PAGE).map(row)))
      : empty("The job has no decisions. Upload them with the profile, to inline and promote calls.");
  return [
    h("section", "card", h("div", "answer", h("h2", {}, answer), h("div", "stats", stats))),
    report.warnings.length > 0 &&
      card("Warnings", report.warnings.length, h("div", "notices", warnings(report.warnings))),
    card("Decisions", "In the order of applying", list),
    pager(start > 0, start + PAGE < decisions.length ? String(start + PAGE) : null),
  ];
}
