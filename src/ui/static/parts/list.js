// A paged list of contexts or allocations, with its filters.

import { result } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { go, here } from "../lib/route.js";
import { OUTCOME_NAMES, outcomeTitle } from "./outcomes.js";
import { scopeChips, scopeOf } from "./scope.js";
import { FunctionSearch } from "./search.js";
import { empty, later, pager, select } from "./widgets.js";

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
export async function filteredList(visit, noun, order, draw) {
  const { query } = visit;
  const outcome = query.get("outcome") ?? "";
  const tally = h("span", "muted");
  const place = { cursor: query.get("cursor"), containing: query.get("open") };
  /** @type {Promise<Api.Page<Row>>} */
  const page = result(visit, `${noun}s`, { outcome, ...scopeOf(query), ...place });
  const content = page.then(({ items, start, total, next_cursor: next }) => {
    tally.textContent = `${plural(total, noun)}, ${order}`;
    const rows = total > 0 ? draw(items) : empty(`No ${noun} matches these filters.`);
    return [h("section", "card", rows), pager(start > 0, next)];
  });
  const list = later(`Listing the ${noun}s…`, content);
  const search = new FunctionSearch(visit, ({ guid }) =>
    go(here({ function: guid, allocation: null, frame: null, cursor: null, open: null })),
  );
  const outcomes = select("outcome", "Outcome", outcome, FILTERS);
  return [h("div", "toolbar", outcomes, search.element, await scopeChips(visit), tally), list];
}
