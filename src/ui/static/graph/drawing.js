// A graph as SVG.

import { svg } from "../lib/dom.js";
import { plural, share, shorten, size, unqualified } from "../lib/format.js";

/** @import { Layout, Sketch } from "./layout.js" */

/** @typedef {ReturnType<typeof draw>} Drawing */

const NODE_HEIGHT = 54;
const [LONGEST_NAME, LONGEST_NOTE] = [32, 36];
/** Of the monospaced letters of the first line and of the others. */
const [NAME_LETTER, NOTE_LETTER] = [7.25, 6.35];
const ARROW = 6;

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
    shorten(unqualified(node.label, LONGEST_NAME), LONGEST_NAME) + (node.version ? ` #${node.version}` : ""),
    [action, place].filter(Boolean).join(" · "),
    sizes(node.whole),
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

/** @typedef {Point & { width: number }} Box A node's centre and width. */

/**
 * Leaves and enters nodes upright, and passes straight through the layers between, so that it crosses no node.
 * @param {Box} from
 * @param {Point[]} passes
 * @param {Box} to
 * @param {number} arrow The arrowhead's length.
 */
function curve(from, passes, to, arrow) {
  const down = Math.sign(to.y - from.y);
  const half = (down * NODE_HEIGHT) / 2;
  // Edges spread along a node's side towards where they lead. Those that climb keep clear of those that descend.
  const port = (/** @type {Box} */ box, /** @type {Point} */ other) =>
    box.x + 0.3 * box.width * Math.tanh((other.x - box.x) / 400) + (down < 0 ? 16 : 0);
  const tip = { x: port(to, passes.at(-1) ?? from), y: to.y - half };
  const base = tip.y - down * arrow;
  let at = { x: port(from, passes[0] ?? to), y: from.y + half };
  let line = `M${at.x},${at.y}`;
  const bend = (/** @type {number} */ x, /** @type {number} */ y, /** @type {number} */ onTo) => {
    line += ` C${at.x},${(at.y + y) / 2} ${x},${(at.y + y) / 2} ${x},${y} V${onTo}`;
    at = { x, y: onTo };
  };
  passes.forEach(({ x, y }) => bend(x, y - half, y + half));
  bend(tip.x, base, base + down);
  return { line, head: `${tip.x},${tip.y} ${tip.x - arrow / 2},${base} ${tip.x + arrow / 2},${base}` };
}

/**
 * A call of a node to itself.
 * @param {Box} box
 * @param {number} arrow
 */
function loop({ x, y, width }, arrow) {
  const [side, base] = [x + width / 2, x + width / 2 + arrow];
  const head = `${side},${y + 12} ${base},${y + 12 - arrow / 2} ${base},${y + 12 + arrow / 2}`;
  return { line: `M${side},${y - 12} H${base} a12,12 0 0 1 0,24`, head };
}

/**
 * @param {Api.GraphNode} node
 * @param {Point} centre
 * @param {string | undefined} change
 */
function drawNode(node, { x, y }, change) {
  const { name, note, amounts, width } = caption(node);
  const classes = ["node", node.whole.type, node.kind, node.original && "clone"].filter(Boolean).join(" ");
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
  /** @type {(id: string) => Box} */
  const box = (id) => {
    const drawn = nodes.get(id);
    if (!drawn) throw new Error(`an edge names ${id}, which is no node`);
    return { ...drawn.centre, width: caption(drawn.node).width };
  };
  const heaviest = Math.max(...graph.edges.map((edge) => weight(edge.whole)));
  const edges = new Map(
    graph.edges.map((edge, index) => {
      const thickness = 1 + 4 * Math.sqrt(share(weight(edge.whole), heaviest));
      const [from, to, arrow] = [box(edge.caller), box(edge.callee), ARROW + thickness];
      const { line, head } =
        edge.caller === edge.callee ? loop(from, arrow) : curve(from, layout.passes[index] ?? [], to, arrow);
      const title = svg("title", {}, `${plural(edge.whole.contexts, "context")}: ${sizes(edge.whole)}`);
      const parts = [title, svg("path", { d: line, "stroke-width": thickness }), svg("polygon", { points: head })];
      return [
        edgeId(edge),
        { edge, element: svg("g", `edge ${edge.whole.type}${edge.backedge ? " backedge" : ""}`, parts) },
      ];
    }),
  );
  const scene = svg(
    "g",
    "scene",
    [...edges.values(), ...nodes.values()].map((drawn) => drawn.element),
  );
  return { scene, nodes, edges };
}
