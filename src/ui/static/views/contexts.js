// Contexts, heaviest first.

import { contextRow } from "../parts/context.js";
import { filteredList } from "../parts/list.js";

/** @param {JobVisit} visit */
export async function contextsView(visit) {
  const draw = (/** @type {Api.Context[]} */ contexts) => contexts.map((context) => contextRow(visit.job, context));
  return filteredList(visit, "context", "heaviest first", draw);
}
