// The selected node and the lit context.

import { result } from "../lib/api.js";
import { fill } from "../lib/dom.js";
import { reload, remember } from "../lib/route.js";
import { button, errorNotice } from "../parts/widgets.js";
import { edgeId } from "./drawing.js";
import { contextSection, legend, nodeSection } from "./panel.js";

/** @import { Drawing } from "./drawing.js" */

/**
 * An id is a site, an underscore and the number of a clone.
 * @param {string} id
 */
const siteOf = (id) => (id.startsWith("b") ? id : id.split("_")[0]);

/**
 * From stage to stage a context moves between the clones of a node, and the selection goes with it.
 * @param {Api.Graph} graph
 * @param {string} id
 */
export function followedNode({ nodes }, id) {
  const clones = nodes.filter((node) => siteOf(node.id) === siteOf(id));
  const lit = clones.filter((node) => node.lit);
  const candidates = lit.length > 0 ? lit : clones;
  return candidates.find((node) => node.id === id) ?? candidates[0];
}

/**
 * Lights the context that is clicked, and describes it in the panel.
 * @param {JobVisit} visit
 * @param {Query} scope
 * @param {Drawing} drawing
 * @param {HTMLElement} panel
 * @param {(context: number | null) => void} onShow
 */
export function connectSelection(visit, scope, { scene, nodes, edges }, panel, onShow) {
  let latest = 0;
  /** @type {(graph: Api.Graph, node: Api.GraphNode | undefined, context: number | null) => void} */
  const show = (graph, node, context) => {
    graph.nodes.forEach(({ id, lit }) => nodes.get(id)?.element.classList.toggle("lit", lit));
    graph.edges.forEach((edge) => edges.get(edgeId(edge))?.element.classList.toggle("lit", edge.lit));
    nodes.forEach((drawn, id) => drawn.element.classList.toggle("selected", id === node?.id));
    const isFollowing = graph.nodes.some(({ lit }) => lit);
    scene.classList.toggle("following", isFollowing);
    const clear = button("Clear", () => choose(undefined, null), { class: "quiet clear", "data-key": "Escape" });
    fill(
      panel,
      (node || context !== null) && clear,
      node && nodeSection(node),
      context !== null && contextSection(visit, context),
      legend(Boolean(scope.allocation)),
    );
    onShow(context);
  };
  const choose = async (/** @type {Api.GraphNode | undefined} */ node, /** @type {number | null} */ context) => {
    const turn = ++latest;
    remember({ node: node?.id, context });
    panel.ariaBusy = "true";
    try {
      /** @type {Api.Graph} */
      const graph = await result(visit, "graph.json", { ...scope, lit: context });
      if (turn !== latest) return;
      // A light context brings nodes of its own, which come and go with it.
      const isDrawn = graph.nodes.every(({ id }) => nodes.has(id));
      if (isDrawn && graph.nodes.length === nodes.size && graph.edges.length === edges.size) show(graph, node, context);
      else reload();
    } catch (error) {
      fill(panel, errorNotice(error));
    }
    panel.ariaBusy = null;
  };
  nodes.forEach(({ node, element }) => (element.onclick = () => choose(node, node.heaviest_context)));
  edges.forEach(({ edge, element }) => (element.onclick = () => choose(undefined, edge.heaviest_context)));
  return show;
}
