// The context tree of a contextual profile, before and after its decisions, and the counters that have no context.

import { result } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { go, here } from "../lib/route.js";
import { scopeChips, wantedFunction } from "../parts/scope.js";
import { FunctionSearch } from "../parts/search.js";
import { card, empty, later, table } from "../parts/widgets.js";
import { counterList } from "../tree/counters.js";
import { Origins } from "../tree/origins.js";
import { outline } from "../tree/outline.js";

const MOST_NODES = 5000;
const MOST_FLAT_ROWS = 200;

/**
 * @param {number} omitted
 * @param {string} noun
 */
const leftOut = (omitted, noun) =>
  omitted > 0 && empty(`Left out: ${plural(omitted, `lighter ${noun}`)}. Search for a function to see its own.`);

/** @param {Api.Tree} tree */
function flatCard({ flat, omitted }) {
  const row = (/** @type {Api.FlatEntry} */ { guid, label, root, counters }) => [
    h("a", { class: "plain", href: here({ function: guid, toggled: null }) }, h("code", "trail", label)),
    root ? `under ${root.label}, from no known call site` : "outside any root",
    counterList(`flat${guid}.${root?.guid ?? ""}`, counters),
  ];
  const rows = flat.slice(0, MOST_FLAT_ROWS).map(row);
  const rest = leftOut(omitted.flat + flat.length - rows.length, "function");
  const about = "Counters without a context. Decisions do not change them";
  return card("Flat profiles", about, table(["Function", "Ran", "Counters"], rows), rest);
}

/** @param {JobVisit} visit */
async function trees(visit) {
  const name = visit.query.get("function");
  /** @type {Api.ContextualFunction | undefined} */
  const wanted = await wantedFunction(visit);
  if (name && !wanted) return empty(`No function is called “${name}”. Search for a part of it, or give its GUID.`);
  if (wanted?.counters_before.length === 0)
    return empty(`A decision names ${wanted.short_name}, but it never ran in this profile.`);
  /** @type {[Api.Tree, Api.ContextualReport]} */
  const [tree, report] = await Promise.all([
    result(visit, "graph.json", { stage: "before", function: name, max_nodes: MOST_NODES }),
    result(visit, "report"),
  ]);
  const origins = new Origins(report.decisions, tree.decisions);
  return [
    tree.nodes.length > 0 ? outline(tree, origins, wanted?.guid) : empty("No context is recorded here."),
    leftOut(tree.omitted.nodes, "context"),
    tree.flat.length > 0 && flatCard(tree),
  ];
}

/** @param {JobVisit} visit */
export async function treeView(visit) {
  const content = later("Loading the tree…", trees(visit));
  const search = new FunctionSearch(visit, ({ guid }) => go(here({ function: guid, toggled: null })));
  return [h("div", "toolbar", search.element, await scopeChips(visit)), content];
}
