// Lays a graph out in layers, callers above callees, away from the page's thread.

import { Graph, layout } from "../vendor/dagre.esm.js";

/** @import { Layout, Sketch } from "./layout.js" */

onmessage = (/** @type {MessageEvent<Sketch>} */ { data: { nodes, edges } }) => {
  const graph = new Graph();
  graph.setGraph({ nodesep: 18, ranksep: 44, edgesep: 10, marginx: 16, marginy: 16 });
  nodes.forEach(({ id, width, height }) => graph.setNode(id, { width, height }));
  // A backedge is ranked as if it ran downwards.
  const ends = edges.map(
    ({ caller, callee, backedge }) => /** @type {[string, string]} */ (backedge ? [callee, caller] : [caller, callee]),
  );
  ends.filter(([from, to]) => from !== to).forEach(([from, to]) => graph.setEdge(from, to, { weight: 1 }));
  layout(graph);
  const route = (/** @type {[string, string]} */ [from, to], /** @type {number} */ index) => {
    // Every second point lies in the gap between two layers.
    const points =
      from === to
        ? []
        : graph
            .edge(from, to)
            .points.slice(1, -1)
            .filter((_, place) => place % 2 === 1);
    return edges[index]?.backedge ? points.toReversed() : points;
  };
  const { width, height } = graph.graph();
  /** @type {Layout} */
  const placed = { width, height, centres: nodes.map(({ id }) => graph.node(id)), passes: ends.map(route) };
  postMessage(placed);
};
