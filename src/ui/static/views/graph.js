// The context graph at one stage, with search and one lit context.

import { draw, sketch, weight } from "../graph/drawing.js";
import { pictureOf } from "../graph/export.js";
import { startLayout } from "../graph/layout.js";
import { connectSearch } from "../graph/search.js";
import { connectSelection, followedNode } from "../graph/selection.js";
import { STAGES, stageChanges } from "../graph/stages.js";
import { Viewport } from "../graph/viewport.js";
import { apiUrl, result } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, percent, plural, size } from "../lib/format.js";
import { go, here, jobLink, remember } from "../lib/route.js";
import { downloadLink, fileName, saveBlob } from "../parts/downloads.js";
import { scopeChips, scopeOf, wantedFunction } from "../parts/scope.js";
import { FunctionSearch } from "../parts/search.js";
import { button, choice, empty, later, select } from "../parts/widgets.js";

const NODE_LIMITS = [25, 50, 100, 200, 400];
const USUAL_NODES = 50;

/**
 * @param {JobVisit} visit
 * @param {Api.HeapFunction | undefined} wanted
 */
function nothingToDraw({ job, query }, wanted) {
  if (wanted?.contexts === 0) return empty(`No profiled context runs through ${wanted.short_name}.`);
  const contexts = h("a", { href: jobLink(job, "contexts", scopeOf(query)) }, "See the contexts");
  return empty("There is nothing to draw: no allocation here is one that needs a plan. ", contexts);
}

/**
 * Accounts for every context of the function that was asked for.
 * @param {string} name
 * @param {NonNullable<Api.Graph["function"]>} contexts
 */
function functionNote(name, { all, planned, through_its_nodes: through }) {
  const amount = (/** @type {Api.Amounts} */ whole, { bytes = 0, contexts = 0 } = {}) =>
    `${size(whole.bytes - bytes)} in ${plural(whole.contexts - contexts, "context")}`;
  const sentences = [
    `Through ${name}: ${amount(all)}.`,
    through.contexts === 0
      ? `${name} has no node: it is inlined, or lies above where these contexts part or break off.`
      : through.contexts < planned.contexts &&
        `Drawn only up to where they part or break off, below it: ${amount(planned, through)}.`,
    planned.contexts < all.contexts &&
      `Not drawn, since no plan has a say in their allocations: ${amount(all, planned)}.`,
  ];
  return h("p", { role: "note" }, sentences.filter(Boolean).join(" "));
}

/**
 * @param {string} stage
 * @param {Api.Graph} graph
 * @param {string} summary
 * @param {Api.HeapFunction | undefined} wanted
 */
function caption(stage, { nodes, shown, omitted, function: contexts }, summary, wanted) {
  const part = percent(weight(shown), weight(shown) + omitted.cold_bytes + omitted.notcold_bytes);
  const extent =
    omitted.nodes > 0 &&
    `The heaviest ${count(nodes.length)} of ${count(nodes.length + omitted.nodes)} nodes, with ${part} of the bytes`;
  const meaning = STAGES.find(([name]) => name === stage)?.[2];
  const note = wanted && contexts && functionNote(wanted.short_name, contexts);
  return h("div", "readout", h("div", {}, meaning, " ", h("b", {}, summary), note), h("span", "muted", extent));
}

/**
 * @param {JobVisit} visit
 * @param {Query} scope
 * @param {FunctionSearch} search
 * @param {HTMLElement} downloads
 */
async function explorer(visit, scope, search, downloads) {
  const { job, query } = visit;
  const layOut = startLayout(visit.signal);
  const lit = query.get("context");
  /** @type {Api.HeapFunction | undefined} */
  const wanted = await wantedFunction(visit);
  if (scope.function && !wanted) return empty(`No function is called “${scope.function}”. Search for a part of it.`);
  /** @type {Api.Graph} */
  const graph = await result(visit, "graph.json", { ...scope, lit });
  if (graph.nodes.length === 0) return nothingToDraw(visit, wanted);

  const { marks, summary } = stageChanges(String(scope.stage), graph);
  const layout = await layOut(sketch(graph));
  const drawing = draw(graph, layout, marks);
  const viewport = new Viewport(drawing.scene, layout);
  const panel = h("aside", "panel");
  const dot = downloadLink(job, "graph.dot", "DOT");
  const saveSvg = () => saveBlob(pictureOf(drawing.scene, layout), fileName(job, "graph.svg"));
  downloads.append(button("SVG", saveSvg, { class: "link" }), dot);

  const selected = followedNode(graph, query.get("node") ?? "");
  remember({ node: selected?.id });
  const show = connectSelection(visit, scope, drawing, panel, (context) => {
    dot.href = apiUrl(`jobs/${job.id}/graph.dot`, { ...scope, lit: context });
  });
  show(graph, selected, lit ? Number(lit) : null);
  connectSearch(search, drawing, viewport);
  for (const { element, centre } of drawing.nodes.values()) {
    element.onkeyup = (event) => void (event.key === "Tab" && viewport.centre(centre));
  }
  const coldestFirst = graph.nodes.toSorted((a, b) => b.cold_bytes - a.cold_bytes);
  const start =
    selected ??
    graph.nodes.find((node) => node.lit) ??
    coldestFirst.find((node) => node.guid === wanted?.guid) ??
    coldestFirst.find((node) => marks.has(node.id)) ??
    coldestFirst[0];
  viewport.startAt(drawing.nodes.get(start?.id ?? "")?.centre ?? { x: 0, y: 0 }, query.get("view"));
  return h("section", "card explorer", caption(String(scope.stage), graph, summary, wanted), viewport.element, panel);
}

/** @param {JobVisit} visit */
export async function graphView(visit) {
  const { query } = visit;
  const stage = query.get("stage") ?? "final";
  const limit = Number(query.get("max_nodes")) || USUAL_NODES;
  const scope = { stage, ...scopeOf(query), max_nodes: limit };
  const search = new FunctionSearch(visit, ({ guid, short_name: name }) =>
    go(here({ function: guid, search: name, allocation: null, frame: null, context: null, node: null, view: null })),
  );

  const stages = choice(
    "stage",
    stage,
    STAGES.map(([name, title]) => [name, title]),
  );
  const place = STAGES.findIndex(([name]) => name === stage);
  stages.children[place - 1]?.setAttribute("data-key", "[");
  stages.children[place + 1]?.setAttribute("data-key", "]");
  const limits = [...new Set([...NODE_LIMITS, limit])].sort((a, b) => a - b);
  const nodeLimit = select(
    "max_nodes",
    "Most nodes",
    String(limit),
    limits.map((nodes) => [String(nodes), `${nodes} nodes`]),
  );
  const downloads = h("span", "row");
  const chips = await scopeChips(visit);
  const toolbar = h("div", "toolbar", stages, nodeLimit, search.element, chips, h("span", "spacer"), downloads);
  return [toolbar, later("Laying out the graph…", explorer(visit, scope, search, downloads))];
}
