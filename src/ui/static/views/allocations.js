// Allocations, by their cold bytes.

import { h } from "../lib/dom.js";
import { count, size } from "../lib/format.js";
import { jobLink } from "../lib/route.js";
import { trail } from "../parts/context.js";
import { filteredList } from "../parts/list.js";
import { OUTCOME_NAMES, outcomeColour, outcomeTitle } from "../parts/outcomes.js";
import { meter, table } from "../parts/widgets.js";

/** @param {Api.Allocation} allocation */
function outcomeMeter({ cold_bytes: cold, outcomes }) {
  const parts = OUTCOME_NAMES.filter((name) => name in outcomes && !["notcold", "wrongly_cold"].includes(name)).map(
    (name) => ({ name, amount: outcomes[name] ?? 0 }),
  );
  const bar = meter(
    cold,
    parts.map(({ name, amount }) => [amount, outcomeColour(name)]),
  );
  bar.title = parts.map(({ name, amount }) => `${outcomeTitle(name)}: ${size(amount)}`).join("\n");
  return bar;
}

/** @param {JobVisit} visit */
export async function allocationsView(visit) {
  const { job, query } = visit;
  const outcome = query.get("outcome") ?? "";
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
  const headings = ["Allocation", "Its cold bytes", ">Cold", ">By the plan", ">Missed", ">All bytes", ">Contexts", ">"];
  const draw = (/** @type {Api.Allocation[]} */ allocations) => table(headings, allocations.map(row));
  return filteredList(visit, "allocation", "most cold bytes first", draw);
}
