// The stages of the graph, and what each changed.

import { plural } from "../lib/format.js";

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

/**
 * A word for each node that the stage changed, and a sentence on them all.
 * @param {string} stage
 * @param {Api.Graph} graph
 */
export function stageChanges(stage, graph) {
  if (stage === "aftermerge") {
    const marks = new Map(graph.nodes.filter((node) => node.merged).map((node) => [node.id, "merged"]));
    return { marks, summary: `Drawn: ${plural(marks.size, "merged node")}.` };
  }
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
