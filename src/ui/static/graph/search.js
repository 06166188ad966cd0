// Search within the graph that is drawn.

import { fill, h } from "../lib/dom.js";
import { remember } from "../lib/route.js";

/** @import { FunctionSearch } from "../parts/search.js" */
/** @import { Drawing } from "./drawing.js" */
/** @import { Viewport } from "./viewport.js" */

/**
 * Marks the nodes that match as the user types. Enter steps through them, unless the text names a function that is
 * not among them.
 * @param {FunctionSearch} search
 * @param {Drawing} drawing
 * @param {Viewport} viewport
 */
export function connectSearch(search, { nodes }, viewport) {
  const tally = h("span", { class: "muted", role: "status" });
  const matches = () => {
    const text = search.text.toLowerCase();
    const has = (/** @type {Api.GraphNode} */ node) =>
      `${node.label} ${node.function} ${node.position}`.toLowerCase().includes(text);
    return text === "" ? [] : [...nodes.values()].filter(({ node }) => has(node));
  };
  let next = 0;
  const mark = () => {
    const found = new Set(matches());
    nodes.forEach((drawn) => drawn.element.classList.toggle("match", found.has(drawn)));
    fill(tally, search.text && (found.size > 0 ? `${found.size} drawn` : "Not drawn"));
    next = 0;
  };
  search.input.addEventListener("input", () => {
    remember({ search: search.input.value });
    mark();
  });
  search.showDrawn = ([meant]) => {
    const found = meant ? [...nodes.values()].filter(({ node }) => node.guid === meant.guid) : matches();
    const match = found[next++ % found.length];
    if (match) viewport.centre(match.centre);
    return match !== undefined;
  };
  search.element.after(tally);
  mark();
}
