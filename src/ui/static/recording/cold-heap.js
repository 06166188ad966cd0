// How the cold heap of a hinted program really behaved.

import { h } from "../lib/dom.js";
import { percent, size } from "../lib/format.js";
import { contextRow } from "../parts/context.js";
import { contextWithId } from "../parts/scope.js";
import { card, empty, later, stat } from "../parts/widgets.js";

/** The report lists no more. */
const MOST_CONTEXTS = 10;

/**
 * @param {JobVisit} visit
 * @param {Api.ColdHeap} heap
 */
async function touchers(visit, { contexts }) {
  if (contexts.length === 0) return empty("No sampled block of the cold heap was touched.");
  const row = async (/** @type {Api.ColdHeap["contexts"][number]} */ toucher) => {
    const context = await contextWithId(visit, toucher.id);
    const held = h("span", "muted", `touched, of ${size(toucher.held_bytes)}`);
    return context && contextRow(visit.job, context, size(toucher.touched_bytes), held);
  };
  const which = contexts.length < MOST_CONTEXTS ? "These contexts touch it" : `These ${MOST_CONTEXTS} touch it most`;
  const note = `${which}. Each also keeps its idle neighbours in use, which these estimates leave out.`;
  return [...(await Promise.all(contexts.map(row))), h("p", "footnote", note)];
}

/**
 * @param {JobVisit} visit
 * @param {Api.ColdHeap} heap
 */
export function coldHeapCard(visit, heap) {
  const { resident_bytes: resident, touched_bytes: touched } = heap;
  const headline = h("h2", {}, h("b", {}, percent(touched, resident)), " of the cold heap was touched");
  const stats = h("div", "stats", stat("Resident", size(resident)), stat("Touched", size(touched)));
  return card(
    "The cold heap, as it ran",
    "By the kernel’s count",
    h("div", "answer cold-heap", headline, stats),
    later("Finding the contexts that touch it…", touchers(visit, heap)),
  );
}
