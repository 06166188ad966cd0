// A paged list of contexts or allocations, with its filters.

import { result } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { OUTCOME_NAMES, outcomeTitle } from "./outcomes.js";
import { empty, filterChip, later, pager, select } from "./widgets.js";

/** @import { Child } from "../lib/dom.js" */

/** @type {[string, string][]} */
const FILTERS = [
  ["", "Every outcome"],
  ["missed", "All missed"],
  ["cold", "All cold"],
  ...OUTCOME_NAMES.map((name) => /** @type {[string, string]} */ ([name, outcomeTitle(name)])),
];

/**
 * @template Row
 * @param {JobVisit} visit
 * @param {"context" | "allocation"} noun
 * @param {string} order How the rows are sorted.
 * @param {(rows: Row[]) => Child} draw
 */
export function filteredList(visit, noun, order, draw) {
  const { query } = visit;
  const [outcome, allocation, tally] = [query.get("outcome") ?? "", query.get("allocation"), h("span", "muted")];
  /** @type {Promise<Api.Page<Row>>} */
  const page = result(visit, `${noun}s`, { outcome, allocation, cursor: query.get("cursor") });
  const content = page.then(({ items, total, next_cursor: next }) => {
    tally.textContent = `${plural(total, noun)}, ${order}`;
    return [h("section", "card", total > 0 ? draw(items) : empty(`No ${noun} has this outcome.`)), pager(query, next)];
  });
  const scope = allocation && filterChip(`allocation ${allocation}`, { allocation: null });
  return [
    h("div", "toolbar", select("outcome", "Outcome", outcome, FILTERS), scope, tally),
    later(`Listing the ${noun}s…`, content),
  ];
}
