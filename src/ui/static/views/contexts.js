// Contexts, heaviest first.

import { result } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { contextRow } from "../parts/context.js";
import { OUTCOME_FILTERS } from "../parts/outcomes.js";
import { empty, filterChip, pager, select } from "../parts/widgets.js";

/** @param {JobVisit} visit */
export async function contextsView(visit) {
  const { job, query } = visit;
  const [outcome, allocation] = [query.get("outcome") ?? "", query.get("allocation")];
  /** @type {Api.Page<Api.Context>} */
  const page = await result(visit, "contexts", { outcome, allocation, cursor: query.get("cursor") });
  const toolbar = h(
    "div",
    "toolbar",
    select("outcome", "Outcome", outcome, OUTCOME_FILTERS),
    allocation && filterChip(`allocation ${allocation}`, { allocation: null }),
    h("span", "muted", `${plural(page.total, "context")}, heaviest first`),
  );
  const rows =
    page.total > 0 ? page.items.map((context) => contextRow(job, context)) : empty("No context has this outcome.");
  return [toolbar, h("section", "card", rows), pager(query, page.next_cursor)];
}
