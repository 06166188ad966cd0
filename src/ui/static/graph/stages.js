// The stages of the graph, and what each changed.

import { result } from "../lib/api.js";
import { count, plural } from "../lib/format.js";

/** @type {[name: string, title: string, meaning: string][]} */
export const STAGES = [
  ["postbuild", "Built", "The calls and allocations that contexts run through, before any cloning."],
  ["cloned", "Cloned", "The classic planner copied nodes to part cold contexts from the others."],
  ["aftermerge", "Merged", "A call can reach only one clone of its callee, so the classic planner merged them."],
  [
    "clonefuncassign",
    "Assigned",
    "The classic planner put its nodes into versions of their functions, numbered #1 and up.",
  ],
  ["final", "Final plan", "The plan that is served. #1 and up are the clones of a function."],
];

/** Enough of the stage before to tell which of the heaviest nodes are new. */
const EARLIER_NODES = 3000;

/**
 * The graph that merging started from. The other stages tell their changes by their clones.
 * @param {JobVisit} visit
 * @param {Query} scope
 * @returns {Promise<Api.Graph | null>}
 */
export const earlierGraph = async (visit, scope) =>
  scope.stage === "aftermerge"
    ? result(visit, "graph.json", { ...scope, stage: "cloned", max_nodes: EARLIER_NODES })
    : null;

/** @param {Api.Graph} graph */
const allNodes = (graph) => graph.nodes.length + graph.omitted.nodes;

/**
 * @param {Api.Graph} graph
 * @param {Api.Graph} earlier
 */
function mergeChanges(graph, earlier) {
  // A call, and the original of the node that it reaches.
  const callOf = (/** @type {Api.Graph} */ { nodes }) => {
    const originals = new Map(nodes.map((node) => [node.id, node.original ?? node.id]));
    return (/** @type {Api.GraphEdge} */ edge) => `${edge.caller} ${originals.get(edge.callee)}`;
  };
  const [reached, call] = [Map.groupBy(earlier.edges, callOf(earlier)), callOf(graph)];
  const known = new Set(earlier.nodes.map((node) => node.id));
  const merged = new Set([
    ...graph.edges.filter((edge) => (reached.get(call(edge))?.length ?? 0) > 1).map((edge) => edge.callee),
    ...graph.nodes.filter((node) => node.original && !known.has(node.id)).map((node) => node.id),
  ]);
  const total =
    allNodes(graph) === allNodes(earlier)
      ? ""
      : ` In all, ${count(allNodes(earlier))} nodes became ${count(allNodes(graph))}.`;
  return {
    marks: new Map([...merged].map((id) => [id, "merged"])),
    summary: `Drawn: ${plural(merged.size, "merged node")}.${total}`,
  };
}

/**
 * A word for each node that the stage changed, and a sentence on them all.
 * @param {string} stage
 * @param {Api.Graph} graph
 * @param {Api.Graph | null} earlier
 */
export function stageChanges(stage, graph, earlier) {
  if (earlier) return mergeChanges(graph, earlier);
  const clones = graph.nodes.filter((node) => node.original);
  const mixed = graph.nodes.filter((node) => node.kind === "allocation" && node.whole.type === "both").length;
  /** @type {Map<string, string>} */
  const marks = new Map();
  for (const node of stage === "cloned" ? clones : []) marks.set(node.id, "copy").set(node.original ?? "", "split");
  const unparted = `${plural(mixed, "allocation")} with both types`;
  return {
    marks,
    summary:
      stage === "postbuild"
        ? `Drawn: ${unparted}.`
        : `Drawn: ${plural(clones.length, "cloned node")}, and ${unparted}.`,
  };
}
