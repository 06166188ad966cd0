// Allocations, by their cold bytes.

import { h } from "../lib/dom.js";
import { count, size } from "../lib/format.js";
import { jobLink } from "../lib/route.js";
import { trail } from "../parts/context.js";
import { filteredList } from "../parts/list.js";
import { OUTCOME_NAMES, isCold, outcomeColour, outcomeTitle } from "../parts/outcomes.js";
import { scopeOf } from "../parts/scope.js";
import { meter, table } from "../parts/widgets.js";

/** @param {Api.Allocation} allocation */
function outcomeMeter({ cold_bytes: cold, outcomes }) {
  const parts = OUTCOME_NAMES.filter((name) => name in outcomes && isCold(name)).map((name) => ({
    name,
    amount: outcomes[name] ?? 0,
  }));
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
  const row = (/** @type {Api.Allocation} */ allocation) => [
    h(
      "a",
      {
        class: "job wide",
        href: jobLink(job, "contexts", { ...scopeOf(query), allocation: allocation.id, outcome }),
        title: allocation.function,
      },
      trail(allocation.stack),
      h("small", {}, allocation.stack.at(-1)?.position),
    ),
    outcomeMeter(allocation),
    h("b", {}, amount(allocation.cold_bytes)),
    amount(allocation.hinted_bytes),
    amount(allocation.missed_bytes),
    size(allocation.bytes),
    count(allocation.contexts),
    allocation.planned && h("a", { href: jobLink(job, "graph", { allocation: allocation.id }) }, "Graph"),
  ];
  const headings = ["Allocation", "Its cold bytes", ">Cold", ">By the plan", ">Missed", ">All bytes", ">Contexts", ">"];
  const draw = (/** @type {Api.Allocation[]} */ allocations) =>
    h("div", "stacking", table(headings, allocations.map(row)));
  return filteredList(visit, "allocation", "most cold bytes first", draw);
}
