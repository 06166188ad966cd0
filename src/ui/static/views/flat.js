// The flat profile of a contextual one: each function's counters, summed over its contexts.

import { result } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { go, here, jobLink } from "../lib/route.js";
import { scopeChips } from "../parts/scope.js";
import { FunctionSearch } from "../parts/search.js";
import { card, empty, pager, table } from "../parts/widgets.js";
import { counterList } from "../tree/counters.js";

/** @param {JobVisit} visit */
export async function flatView(visit) {
  const { job, query } = visit;
  const name = query.get("function");
  /** @type {Api.Found<Api.ContextualFunction>} */
  const page = await result(visit, "functions", { search: name, cursor: query.get("cursor") });
  const counters = (/** @type {string} */ key, /** @type {string[]} */ values) =>
    values.length > 0 ? counterList(key, values) : h("span", "muted", "none");
  const row = (/** @type {Api.ContextualFunction} */ found) => [
    h(
      "a",
      { href: jobLink(job, "tree", { function: found.guid }), title: found.function },
      h("code", "trail", found.short_name),
    ),
    `${count(found.contexts_before)} → ${count(found.contexts_after)}`,
    counters(`before${found.guid}`, found.counters_before),
    counters(`after${found.guid}`, found.counters_after),
  ];
  const rows = (name ? page.exact : page.items).map(row);
  const headings = ["Function", ">Contexts", "Before the decisions", "After"];
  const search = new FunctionSearch(visit, ({ guid }) => go(here({ function: guid, cursor: null })));
  return [
    h("div", "toolbar", search.element, await scopeChips(visit)),
    card(
      "Counters summed over all contexts",
      `${plural(name ? rows.length : page.total, "function")}, most entries first`,
      rows.length > 0 ? h("div", "stacking", table(headings, rows)) : empty("There is no such function."),
    ),
    !name && pager(page.start > 0, page.next_cursor),
  ];
}
