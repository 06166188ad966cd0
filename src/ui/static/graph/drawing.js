// A graph as SVG.

import { svg } from "../lib/dom.js";
import { plural, share, shorten, size } from "../lib/format.js";

/** @import { Layout, Sketch } from "./layout.js" */

const NODE_HEIGHT = 54;
const [LONGEST_NAME, LONGEST_NOTE] = [32, 36];
/** Of the monospaced letters of the first line and of the others. */
const [NAME_LETTER, NOTE_LETTER] = [7.25, 6.35];
const ARROW = 7;

/** @param {Api.Load} load */
export const weight = (load) => load.cold_bytes + load.notcold_bytes;

/** @param {Api.GraphEdge} edge */
export const edgeId = (edge) => `${edge.caller}>${edge.callee}`;

/** @param {Api.Load} load */
export function sizes({ type, cold_bytes: cold, notcold_bytes: notcold }) {
  return {
    cold: `${size(cold)} cold`,
    notcold: `${size(notcold)} not cold`,
    both: `${size(cold)} cold, ${size(notcold)} not`,
  }[type];
}

/** @param {Api.GraphNode} node */
function caption(node) {
  const action = {
    allocation: node.hint ? `new → ${node.hint}` : "new",
    tail_call: "tail call",
    call: "",
    break: "cannot go to a clone",
  }[node.kind];
  const place = shorten(node.position, LONGEST_NOTE - action.length);
  const [name, note, amounts] = [
    shorten(node.label, LONGEST_NAME) + (node.version ? ` #${node.version}` : ""),
    [action, place].filter(Boolean).join(" · "),
    sizes(node),
  ];
  return {
    name,
    note,
    amounts,
    width: 24 + Math.max(name.length * NAME_LETTER, note.length * NOTE_LETTER, amounts.length * NOTE_LETTER),
  };
}

/**
 * @param {Api.Graph} graph
 * @returns {Sketch}
 */
export const sketch = ({ nodes, edges }) => ({
  nodes: nodes.map((node) => ({ id: node.id, width: caption(node).width, height: NODE_HEIGHT })),
  edges,
});

/**
 * A curve through the middles of a route's legs, and an arrowhead at its end.
 * @param {Point[]} route
 * @param {number} thickness
 */
function curve(route, thickness) {
  const [start = { x: 0, y: 0 }, tip = start, before = start] = [route[0], route.at(-1), route.at(-2)];
  const [angle, length] = [Math.atan2(tip.y - before.y, tip.x - before.x), ARROW + thickness];
  const behind = (/** @type {number} */ turn, /** @type {number} */ distance) =>
    `${tip.x - distance * Math.cos(angle + turn)},${tip.y - distance * Math.sin(angle + turn)}`;
  const bends = route.slice(1, -1).map((point, index, inner) => {
    const next = inner[index + 1];
    return `Q${point.x},${point.y} ${next ? `${(point.x + next.x) / 2},${(point.y + next.y) / 2}` : behind(0, 0.8 * length)}`;
  });
  return {
    line: `M${start.x},${start.y} ${bends.join(" ") || `L${behind(0, 0.8 * length)}`}`,
    head: `${tip.x},${tip.y} ${behind(0.45, length)} ${behind(-0.45, length)}`,
  };
}

/**
 * @param {Api.GraphNode} node
 * @param {Point} centre
 * @param {string | undefined} change
 */
function drawNode(node, { x, y }, change) {
  const { name, note, amounts, width } = caption(node);
  const classes = ["node", node.type, node.kind, node.original && "clone"].filter(Boolean).join(" ");
  const badgeWidth = 12 + (change?.length ?? 0) * NOTE_LETTER;
  return svg(
    "g",
    {
      class: classes,
      transform: `translate(${x - width / 2},${y - NODE_HEIGHT / 2})`,
      tabindex: 0,
      role: "button",
      "aria-label": `${name}, ${amounts}`,
    },
    svg("title", {}, node.function),
    svg("rect", { width, height: NODE_HEIGHT, rx: node.kind === "allocation" ? 16 : 5 }),
    svg("text", { class: "name", x: width / 2, y: 18 }, name),
    svg("text", { class: "note", x: width / 2, y: 32 }, note),
    svg("text", { class: "amounts", x: width / 2, y: 46 }, amounts),
    change &&
      svg(
        "g",
        { class: "badge", transform: `translate(${width - badgeWidth + 6},-9)` },
        svg("rect", { width: badgeWidth, height: 15, rx: 7.5 }),
        svg("text", { x: badgeWidth / 2, y: 11 }, change),
      ),
  );
}

/**
 * @param {Api.Graph} graph
 * @param {Layout} layout
 * @param {Map<string, string>} changes A word for each node that the stage changed.
 */
export function draw(graph, layout, changes) {
  const nodes = new Map(
    graph.nodes.map((node, index) => {
      const centre = layout.centres[index] ?? { x: 0, y: 0 };
      return [node.id, { node, centre, element: drawNode(node, centre, changes.get(node.id)) }];
    }),
  );
  const loop = (/** @type {string} */ id) => {
    const own = nodes.get(id);
    const [x, y] = own ? [own.centre.x + caption(own.node).width / 2, own.centre.y] : [0, 0];
    return [
      { x, y: y - 14 },
      { x: x + 22, y: y - 14 },
      { x: x + 22, y: y + 14 },
      { x, y: y + 14 },
    ];
  };
  const heaviest = Math.max(...graph.edges.map(weight));
  const edges = new Map(
    graph.edges.map((edge, index) => {
      const thickness = 1 + 4 * Math.sqrt(share(weight(edge), heaviest));
      const { line, head } = curve(
        edge.caller === edge.callee ? loop(edge.caller) : (layout.routes[index] ?? []),
        thickness,
      );
      const title = svg("title", {}, `${plural(edge.contexts, "context")}: ${sizes(edge)}`);
      const parts = [title, svg("path", { d: line, "stroke-width": thickness }), svg("polygon", { points: head })];
      return [edgeId(edge), { edge, element: svg("g", `edge ${edge.type}${edge.backedge ? " backedge" : ""}`, parts) }];
    }),
  );
  const scene = svg(
    "g",
    "scene",
    [...edges.values(), ...nodes.values()].map((own) => own.element),
  );
  return { scene, nodes, edges };
}
