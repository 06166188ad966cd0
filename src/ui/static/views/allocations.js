// Allocations, by their cold bytes.

import { result } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural, size } from "../lib/format.js";
import { jobLink } from "../lib/route.js";
import { trail } from "../parts/context.js";
import { OUTCOME_FILTERS, OUTCOME_NAMES, outcomeColour, outcomeTitle } from "../parts/outcomes.js";
import { empty, meter, pager, select, table } from "../parts/widgets.js";

/** @param {Api.Allocation} allocation */
function outcomeMeter({ bytes, outcomes }) {
  const parts = OUTCOME_NAMES.filter((name) => name in outcomes).map((name) => ({ name, amount: outcomes[name] ?? 0 }));
  const bar = meter(
    bytes,
    parts.map(({ name, amount }) => [amount, outcomeColour(name)]),
  );
  bar.title = parts.map(({ name, amount }) => `${outcomeTitle(name)}: ${size(amount)}`).join("\n");
  return bar;
}

/** @param {JobVisit} visit */
export async function allocationsView(visit) {
  const { job, query } = visit;
  const outcome = query.get("outcome") ?? "";
  /** @type {Api.Page<Api.Allocation>} */
  const page = await result(visit, "allocations", { outcome, cursor: query.get("cursor") });
  const amount = (/** @type {number} */ bytes) => (bytes > 0 ? size(bytes) : h("span", "muted", "–"));
  const row = (/** @type {Api.Allocation} */ own) => [
    h(
      "a",
      { class: "job wide", href: jobLink(job, "contexts", { allocation: own.id, outcome }), title: own.function },
      trail(own.stack),
      h("small", {}, own.stack.at(-1)?.position),
    ),
    outcomeMeter(own),
    h("b", {}, amount(own.cold_bytes)),
    amount(own.hinted_bytes),
    amount(own.missed_bytes),
    size(own.bytes),
    count(own.contexts),
    own.planned && h("a", { href: jobLink(job, "graph", { allocation: own.id }) }, "Graph"),
  ];
  const headings = ["Allocation", "Outcomes", ">Cold", ">By the plan", ">Missed", ">All bytes", ">Contexts", ">"];
  return [
    h(
      "div",
      "toolbar",
      select("outcome", "Outcome", outcome, OUTCOME_FILTERS),
      h("span", "muted", `${plural(page.total, "allocation")}, most cold bytes first`),
    ),
    h(
      "section",
      "card",
      page.total > 0 ? table(headings, page.items.map(row)) : empty("No allocation has this outcome."),
    ),
    pager(query, page.next_cursor),
  ];
}
