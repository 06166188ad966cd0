// Lays a graph out in layers, callers above callees, away from the page's thread.

import { Graph, layout } from "../vendor/dagre.esm.js";

/** @import { Layout, Sketch } from "./layout.js" */

/** Width over height, of a usual canvas. */
const ASPECT = 1.7;

/**
 * A backedge is ranked as if it ran downwards.
 * @param {Api.GraphEdge} edge
 * @returns {[string, string]}
 */
const ends = ({ caller, callee, backedge }) => (backedge ? [callee, caller] : [caller, callee]);

/**
 * Gives each node the graph of its connected part. The parts come in the order of their first nodes.
 * @param {Sketch} sketch
 */
function connectedParts({ nodes, edges }) {
  const links = edges.flatMap(({ caller, callee }) => [
    { from: caller, to: callee },
    { from: callee, to: caller },
  ]);
  const neighbours = Map.groupBy(links, (link) => link.from);
  /** @type {Map<string, Graph>} */
  const parts = new Map();
  for (const { id } of nodes) {
    if (parts.has(id)) continue;
    const [part, members] = [new Graph(), new Set([id])];
    part.setGraph({ nodesep: 18, ranksep: 44, edgesep: 10, marginx: 22, marginy: 22 });
    for (const member of members) {
      parts.set(member, part);
      neighbours.get(member)?.forEach((link) => members.add(link.to));
    }
  }
  nodes.forEach(({ id, width, height }) => parts.get(id)?.setNode(id, { width, height }));
  for (const edge of edges) {
    if (edge.caller !== edge.callee) parts.get(edge.caller)?.setEdge(...ends(edge), { weight: 1 });
  }
  return parts;
}

/**
 * Sets the parts in rows, since the heaviest contexts of a large program have many, which would make one long strip.
 * @param {Graph[]} parts
 */
function pack(parts) {
  const sizes = parts.map((part) => part.graph());
  const area = sizes.reduce((sum, box) => sum + box.width * box.height, 0);
  const room = Math.max(Math.sqrt(area * ASPECT) * 1.2, ...sizes.map((box) => box.width));
  /** @type {Map<Graph | undefined, Point>} */
  const corners = new Map();
  let [x, y, width, height] = [0, 0, 0, 0];
  for (const part of parts) {
    const box = part.graph();
    if (x + box.width > room) [x, y] = [0, height];
    corners.set(part, { x, y });
    x += box.width;
    [width, height] = [Math.max(width, x), Math.max(height, y + box.height)];
  }
  return { corners, width, height };
}

onmessage = (/** @type {MessageEvent<Sketch>} */ { data: sketch }) => {
  const partOf = connectedParts(sketch);
  const parts = [...new Set(partOf.values())];
  parts.forEach((part) => layout(part));
  const { corners, width, height } = pack(parts);

  /** @type {(id: string, read: (part: Graph) => Point[]) => Point[]} */
  const placed = (id, read) => {
    const [part, corner] = [partOf.get(id), corners.get(partOf.get(id))];
    return part && corner ? read(part).map(({ x, y }) => ({ x: x + corner.x, y: y + corner.y })) : [];
  };
  const passes = sketch.edges.map((edge) => {
    if (edge.caller === edge.callee) return [];
    // Every second point lies in the gap between two layers.
    const inner = placed(edge.caller, (part) => part.edge(...ends(edge)).points.slice(1, -1));
    const points = inner.filter((_, place) => place % 2 === 1);
    return edge.backedge ? points.toReversed() : points;
  });
  const centres = sketch.nodes.flatMap(({ id }) => placed(id, (part) => [part.node(id)]));
  postMessage(/** @satisfies {Layout} */ ({ width, height, centres, passes }));
};
