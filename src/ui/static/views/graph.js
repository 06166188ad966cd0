// The context graph at one stage, with search and one highlighted context.

import { draw, edgeId, sketch, weight } from "../graph/drawing.js";
import { startLayout } from "../graph/layout.js";
import { contextSection, legend, nodeSection } from "../graph/panel.js";
import { STAGES, earlierGraph, stageChanges } from "../graph/stages.js";
import { Viewport } from "../graph/viewport.js";
import { result } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, percent } from "../lib/format.js";
import { go, here, remember } from "../lib/route.js";
import { downloadLink } from "../parts/downloads.js";
import { button, choice, empty, errorNotice, filterChip, later, searchBox, select } from "../parts/widgets.js";

/** @typedef {ReturnType<typeof draw>} Drawing */

const NODE_LIMITS = [25, 50, 100, 200, 400];
const USUAL_NODES = 50;
const LONGEST_PATH = 400;

/**
 * @param {JobVisit} visit
 * @param {Query} scope
 * @param {number | string} context
 * @returns {Promise<Api.Graph>}
 */
const contextPath = (visit, { stage }, context) =>
  result(visit, "graph.json", { stage, context, max_nodes: LONGEST_PATH });

/**
 * Adds a context's nodes and edges, which a graph of the heaviest may lack.
 * @param {Api.Graph} graph
 * @param {Api.Graph} path
 */
function include(graph, path) {
  const known = new Set([...graph.nodes.map((node) => node.id), ...graph.edges.map(edgeId)]);
  const nodes = [...graph.nodes, ...path.nodes.filter((node) => !known.has(node.id))];
  return { ...graph, nodes, edges: [...graph.edges, ...path.edges.filter((edge) => !known.has(edgeId(edge)))] };
}

/**
 * Marks the nodes that match as the user types. Enter goes to the next, or asks the server if there is none.
 * @param {HTMLInputElement} search
 * @param {Drawing} drawing
 * @param {Viewport} viewport
 */
function connectSearch(search, { nodes }, viewport) {
  const tally = h("span", { class: "muted", role: "status" });
  let [matches, next] = [/** @type {Point[]} */ ([]), 0];
  const mark = () => {
    const text = search.value.trim().toLowerCase();
    [matches, next] = [[], 0];
    for (const { node, element, centre } of nodes.values()) {
      const found = text !== "" && `${node.label} ${node.function} ${node.position}`.toLowerCase().includes(text);
      if (element.classList.toggle("match", found)) matches.push(centre);
    }
    fill(
      tally,
      text && (matches.length > 0 ? `${matches.length} found` : "Not drawn; Enter looks in the whole program"),
    );
  };
  search.oninput = () => {
    remember({ search: search.value });
    mark();
  };
  search.onkeydown = (event) => {
    if (event.key !== "Enter" || search.value.trim() === "") return;
    const match = matches[next++ % matches.length];
    if (match) viewport.centre(match);
    else go(here({ function: search.value.trim(), allocation: null, context: null, node: null }));
  };
  search.after(tally);
  mark();
}

/**
 * Lights the context that is clicked, and describes it in the panel.
 * @param {JobVisit} visit
 * @param {Query} scope
 * @param {Drawing} drawing
 * @param {HTMLElement} panel
 */
function connectSelection(visit, scope, { scene, nodes, edges }, panel) {
  let latest = 0;
  const show = (
    /** @type {Api.GraphNode | undefined} */ node,
    /** @type {{ id: number, path: Api.Graph} | null} */ context,
  ) => {
    const lit = new Set(context && [...context.path.nodes.map((step) => step.id), ...context.path.edges.map(edgeId)]);
    [...nodes, ...edges].forEach(([id, { element }]) => element.classList.toggle("lit", lit.has(id)));
    nodes.forEach((drawn) => drawn.element.classList.toggle("selected", drawn.node === node));
    scene.classList.toggle("following", lit.size > 0);
    const clear = button("Clear", () => choose(undefined, null), { class: "quiet clear", "data-key": "Escape" });
    fill(
      panel,
      (node || context) && clear,
      node && nodeSection(node),
      context && contextSection(visit, context.id, context.path),
      legend(),
    );
  };
  const choose = async (/** @type {Api.GraphNode | undefined} */ node, /** @type {number | null} */ id) => {
    const turn = ++latest;
    remember({ node: node?.id, context: id });
    try {
      const context = id === null ? null : { id, path: await contextPath(visit, scope, id) };
      if (turn === latest) show(node, context);
    } catch (error) {
      fill(panel, errorNotice(error));
    }
  };
  nodes.forEach(({ node, element }) => (element.onclick = () => choose(node, node.heaviest_context)));
  edges.forEach(({ edge, element }) => (element.onclick = () => choose(undefined, edge.heaviest_context)));
  return show;
}

/**
 * @param {JobVisit} visit
 * @param {Query} scope
 * @param {HTMLInputElement} search
 */
async function explorer(visit, scope, search) {
  const [{ query }, layOut] = [visit, startLayout(visit.signal)];
  const context = query.get("context");
  /** @type {[Api.Graph, Api.Graph | null, Api.Graph | null]} */
  const [heaviest, earlier, path] = await Promise.all([
    result(visit, "graph.json", scope),
    earlierGraph(visit, scope),
    context ? contextPath(visit, scope, context) : null,
  ]);
  const graph = path ? include(heaviest, path) : heaviest;
  if (graph.nodes.length === 0)
    return empty("There is nothing to draw: no allocation here has both cold contexts and others.");

  const { marks, summary } = stageChanges(String(scope.stage), heaviest, earlier);
  const layout = await layOut(sketch(graph));
  const drawing = draw(graph, layout, marks);
  const [viewport, panel] = [new Viewport(drawing.scene, layout), h("aside", "panel")];
  const selected = drawing.nodes.get(query.get("node") ?? "");
  connectSelection(visit, scope, drawing, panel)(selected?.node, path && { id: Number(context), path });
  connectSearch(search, drawing, viewport);
  for (const { element, centre } of drawing.nodes.values()) {
    element.onkeyup = (event) => void (event.key === "Tab" && viewport.centre(centre));
  }
  const changed = graph.nodes.filter((node) => marks.has(node.id));
  const start =
    path?.nodes[0] ?? (changed.length > 0 ? changed : graph.nodes).toSorted((a, b) => b.cold_bytes - a.cold_bytes)[0];
  viewport.startAt((selected ?? drawing.nodes.get(start?.id ?? ""))?.centre ?? { x: 0, y: 0 });

  const { nodes, shown, omitted } = heaviest;
  const part = percent(weight(shown), weight(shown) + omitted.cold_bytes + omitted.notcold_bytes);
  const extent =
    omitted.nodes > 0 &&
    `The heaviest ${count(nodes.length)} of ${count(nodes.length + omitted.nodes)} nodes, with ${part} of the bytes`;
  const meaning = STAGES.find(([name]) => name === scope.stage)?.[2];
  const caption = h("div", "readout", h("span", {}, meaning, " ", h("b", {}, summary)), h("span", "muted", extent));
  return h("section", "card explorer", caption, viewport.element, panel);
}

/** @param {JobVisit} visit */
export async function graphView(visit) {
  const { job, query } = visit;
  const [stage, allocation, wanted] = [query.get("stage") ?? "final", query.get("allocation"), query.get("function")];
  const limit = Number(query.get("max_nodes")) || USUAL_NODES;
  const scope = { stage, allocation, function: wanted, max_nodes: limit };
  const search = searchBox("Search functions", query.get("search"));

  const stages = choice(
    "stage",
    stage,
    STAGES.map(([name, title]) => [name, title]),
  );
  const place = STAGES.findIndex(([name]) => name === stage);
  stages.children[place - 1]?.setAttribute("data-key", "[");
  stages.children[place + 1]?.setAttribute("data-key", "]");
  const limits = [...new Set([...NODE_LIMITS, limit])].sort((a, b) => a - b);
  const toolbar = h(
    "div",
    "toolbar",
    stages,
    select(
      "max_nodes",
      "Most nodes",
      String(limit),
      limits.map((nodes) => [String(nodes), `${nodes} nodes`]),
    ),
    allocation && filterChip(`allocation ${allocation}`, { allocation: null }),
    wanted && filterChip(`function ${wanted}`, { function: null }),
    search,
    h("span", "spacer"),
    downloadLink(job, "graph.svg", "SVG", scope),
    downloadLink(job, "graph.dot", "DOT", scope),
  );
  return [toolbar, later("Laying out the graph…", explorer(visit, scope, search))];
}
