// What stands beside the graph: its legend, or the selected node and context.

import { result } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural, sentence, size } from "../lib/format.js";
import { go, here, jobLink } from "../lib/route.js";
import { outcomeTag } from "../parts/outcomes.js";
import { button, later, meter } from "../parts/widgets.js";
import { sizes, weight } from "./drawing.js";

const LISTED_CONTEXTS = 12;

export function legend() {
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
    h("p", "muted", "Click a node or an edge to follow its heaviest context."),
  );
}

/** @param {Api.GraphNode} node */
export function nodeSection(node) {
  const scope = (/** @type {string} */ text, /** @type {Query} */ only) =>
    button(text, () => go(here({ allocation: null, function: null, context: null, ...only })));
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
    meter(weight(node), [
      [node.cold_bytes, "var(--cold)"],
      [node.notcold_bytes, "var(--warm)"],
    ]),
    h("p", {}, `${sizes(node)}, in ${plural(node.contexts, "context")}`, node.hint && `; hinted ${node.hint}`),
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
 * @param {number} allocation
 */
async function siblings(visit, id, allocation) {
  /** @type {Api.Page<Api.Context>} */
  const { items, total } = await result(visit, "contexts", { allocation, limit: LISTED_CONTEXTS });
  const chosen = items.find((context) => context.id === id);
  const row = (/** @type {Api.Context} */ context) =>
    button([outcomeTag(context.outcome), size(context.bytes)], () => go(here({ context: context.id, node: null })), {
      class: "quiet",
      id: `context-${context.id}`,
      "aria-pressed": String(context === chosen),
    });
  return [
    chosen && [h("p", {}, sentence(chosen.reason)), chosen.remedy && h("p", "remedy", sentence(chosen.remedy))],
    h("h3", {}, "Contexts of its allocation"),
    h("div", "siblings", items.map(row)),
    h(
      "a",
      { href: jobLink(visit.job, "contexts", { allocation, open: id }) },
      `All ${plural(total, "context")}, with stacks`,
    ),
  ];
}

/**
 * @param {JobVisit} visit
 * @param {number} id
 * @param {Api.Graph} path The graph of that context alone.
 */
export function contextSection(visit, id, path) {
  const allocation = path.nodes.find((node) => node.allocation !== null)?.allocation ?? null;
  if (allocation === null)
    return h("section", {}, h("p", "muted", `Context ${id} is in no graph, since its allocation needs no plan.`));
  const about = h("p", {}, h("b", {}, sizes(path.shown)), `, through ${plural(path.nodes.length, "node")}`);
  return h("section", {}, h("h3", {}, `Context ${id}`), about, later("…", siblings(visit, id, allocation)));
}
