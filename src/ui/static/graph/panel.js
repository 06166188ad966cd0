// What stands beside the graph: its legend, or the selected node and context.

import { result } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural, sentence, size } from "../lib/format.js";
import { go, here, jobLink } from "../lib/route.js";
import { outcomeTag } from "../parts/outcomes.js";
import { contextWithId } from "../parts/scope.js";
import { button, later, meter } from "../parts/widgets.js";
import { sizes, weight } from "./drawing.js";

const LISTED_CONTEXTS = 12;

/** @param {boolean} isOneAllocation */
export function legend(isOneAllocation) {
  /** @type {[look: string, meaning: string][]} */
  const keys = [
    ["cold", "Only cold contexts"],
    ["notcold", "Only contexts that are not cold"],
    ["both", "Both types"],
    ["allocation", "An allocation; boxes are calls"],
    ["clone", "A clone"],
    ["break", "Calls that cannot go to a clone"],
    ["line", "Caller to callee, thicker for more bytes"],
    ["line backedge", "A backedge, which closes a cycle"],
  ];
  const items = keys.map(([look, meaning]) => h("li", {}, h("i", `key ${look}`), meaning));
  return h(
    "section",
    {},
    h("h3", {}, "Legend"),
    h("ul", "keys", items),
    h(
      "p",
      "muted",
      `Colours and bytes count all contexts${isOneAllocation ? " of this allocation" : ""}, drawn or not.`,
    ),
    h("p", "muted", "Click a node or an edge to follow its heaviest context."),
  );
}

/** @param {Api.GraphNode} node */
export function nodeSection(node) {
  const { whole } = node;
  const scope = (/** @type {string} */ text, /** @type {Query} */ only) =>
    button(text, () => go(here({ allocation: null, function: null, frame: null, context: null, ...only })));
  return h(
    "section",
    {},
    h(
      "h3",
      {},
      node.kind === "break" ? `${node.label} into` : node.kind.replace("_", " "),
      !!node.version && `, in clone #${node.version}`,
    ),
    h("code", "whole", node.function),
    h("p", "muted", node.position),
    meter(weight(whole), [
      [whole.cold_bytes, "var(--cold)"],
      [whole.notcold_bytes, "var(--warm)"],
    ]),
    h("p", {}, `${sizes(whole)}, in ${plural(whole.contexts, "context")}`, node.hint && `; hinted ${node.hint}`),
    h(
      "div",
      "row",
      scope("Only this function", { function: node.guid }),
      node.allocation !== null && scope("Only this allocation", { allocation: node.allocation }),
    ),
  );
}

/**
 * @param {JobVisit} visit
 * @param {number} id
 */
async function aboutContext(visit, id) {
  const chosen = await contextWithId(visit, id);
  if (!chosen) return null;
  const { allocation } = chosen;
  /** @type {Api.Page<Api.Context>} */
  const { items, total } = await result(visit, "contexts", { allocation, limit: LISTED_CONTEXTS });
  const listed = items.some((context) => context.id === id) ? items : [...items, chosen];
  const row = (/** @type {Api.Context} */ context) =>
    button([outcomeTag(context.outcome), size(context.bytes)], () => go(here({ context: context.id, node: null })), {
      class: "quiet",
      id: `context-${context.id}`,
      "aria-pressed": String(context.id === id),
    });
  const stacks = jobLink(visit.job, "contexts", { allocation, open: id });
  return [
    h("p", "row", outcomeTag(chosen.outcome), h("b", {}, size(chosen.bytes))),
    h("p", {}, sentence(chosen.reason)),
    chosen.remedy && h("p", "remedy", sentence(chosen.remedy)),
    !chosen.planned && h("p", "muted", "It is in no graph, since its allocation is not planned."),
    h("h3", {}, "Contexts of its allocation"),
    h("div", "siblings", listed.map(row)),
    h("a", { href: stacks }, `All ${plural(total, "context")}, with stacks`),
  ];
}

/**
 * @param {JobVisit} visit
 * @param {number} id
 */
export const contextSection = (visit, id) =>
  h("section", {}, h("h3", {}, `Context ${id}`), later("…", aboutContext(visit, id)));
