// What stands beside the icicle: what becomes of a frame's cold bytes and why, with the ways to its contexts.

import { h } from "../lib/dom.js";
import { percent, plural, sentence, size } from "../lib/format.js";
import { jobLink } from "../lib/route.js";
import { isMiss, outcomeTag } from "../parts/outcomes.js";

/** @import { Block } from "./blocks.js" */

/**
 * @param {HeapVisit} visit
 * @param {Block} block
 */
export function framePanel({ job, query, report }, block) {
  const scope = { frame: block.depth > 0 ? block.id : null, function: query.get("function") };
  /** @type {(tab: string, text: string, more?: Query) => HTMLElement} */
  const way = (tab, text, more) => h("a", { class: "button", href: jobLink(job, tab, { ...scope, ...more }) }, text);
  const frame = h(
    "section",
    {},
    h("h3", {}, block.depth > 0 ? "Frame" : "All frames"),
    block.depth > 0 && h("code", "whole", block.function),
    h("p", {}, `${size(block.bytes)} in ${plural(block.contexts, "context")}; ${size(block.cold_bytes)} cold`),
    h(
      "div",
      "row",
      way("contexts", "Its contexts"),
      block.missed_bytes > 0 && way("contexts", "Its misses", { outcome: "missed" }),
      block.planned && way("graph", "Show in the graph"),
    ),
  );

  const bytesOf = (/** @type {Api.LedgerLine} */ line) => block.outcomes[line.outcome] ?? 0;
  const lines = report.ledger.outcomes.filter(bytesOf);
  lines.sort((a, b) => Number(isMiss(b.outcome)) - Number(isMiss(a.outcome)) || bytesOf(b) - bytesOf(a));
  const outcome = (/** @type {Api.LedgerLine} */ line) =>
    h(
      "section",
      {},
      h(
        "a",
        { class: "row plain", href: jobLink(job, "contexts", { ...scope, outcome: line.outcome }) },
        outcomeTag(line.outcome),
        h("span", "spacer"),
        h("b", {}, size(bytesOf(line))),
        h("span", { class: "muted", title: "Of its cold bytes" }, percent(bytesOf(line), block.cold_bytes)),
      ),
      line.remedy && [h("p", "muted", sentence(line.reason)), h("p", "remedy", sentence(line.remedy))],
    );
  return h("aside", "panel", frame, lines.map(outcome));
}
