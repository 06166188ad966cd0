// The filters that the lists, the graph, the icicle and the tree share, as chips with names on them.

import { result } from "../lib/api.js";
import { unqualified } from "../lib/format.js";
import { filterChip } from "./widgets.js";

const LONGEST_NAME = 36;

/**
 * The function that the URL's `function` means, if the job has it.
 * @template {Api.AnyFunction} Row
 * @param {JobVisit} visit
 * @returns {Promise<Row | undefined>}
 */
export async function wantedFunction(visit) {
  const search = visit.query.get("function");
  if (!search) return undefined;
  /** @type {Api.Found<Row>} */
  const { exact } = await result(visit, "functions", { search, limit: 1 });
  return exact[0];
}

/**
 * @param {JobVisit} visit
 * @param {string | number} id
 */
export async function contextWithId(visit, id) {
  /** @type {Api.Page<Api.Context>} */
  const { items } = await result(visit, "contexts", { containing: id, limit: 1 });
  return items.find((context) => context.id === Number(id));
}

/**
 * @param {JobVisit} visit
 * @param {string} allocation
 */
async function allocatingFunction(visit, allocation) {
  /** @type {Api.Page<Api.Allocation>} */
  const { items } = await result(visit, "allocations", { allocation });
  return items[0];
}

/**
 * @param {JobVisit} visit
 * @param {string} frame A context, a dot, and a depth from the outermost frame.
 */
async function frameFunction(visit, frame) {
  const [id = "", depth] = frame.split(".");
  const context = await contextWithId(visit, id);
  return context?.stack[context.frames - Number(depth)];
}

/** @type {[name: string, words: string, find: (visit: JobVisit, value: string) => Promise<Api.Named | undefined>][]} */
const FILTERS = [
  ["allocation", "allocation in", allocatingFunction],
  ["function", "through", wantedFunction],
  ["frame", "under", frameFunction],
];

/** @param {URLSearchParams} query */
export const scopeOf = (query) => Object.fromEntries(FILTERS.map(([name]) => [name, query.get(name)]));

/** @param {JobVisit} visit */
export function scopeChips(visit) {
  const chips = FILTERS.map(async ([name, words, find]) => {
    const value = visit.query.get(name);
    if (!value) return null;
    // The view says what is wrong with a value, and the chip must be there to remove it.
    const found = await find(visit, value).catch(() => undefined);
    const text = found?.short_name ? `${words} ${unqualified(found.short_name, LONGEST_NAME)}` : `${name} ${value}`;
    return filterChip(text, { [name]: null, search: null, focus: null, view: null });
  });
  return Promise.all(chips);
}
