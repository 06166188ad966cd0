// The context tree of a contextual profile, as an outline.

import { result } from "../lib/api.js";
import { fill, h, keepingFocus } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { go, here } from "../lib/route.js";
import { button, choice, empty, filterChip, later, meter, searchBox, table } from "../parts/widgets.js";

const MOST_NODES = 5000;
/** Levels start open for as long as this many rows show them. */
const FIRST_ROWS = 200;
const MOST_COUNTERS = 24;
const DEEPEST_INDENT = 40;

/** @typedef {Api.TreeNode & { entries: number, callsite: number | null, depth: number, open: boolean, children: Branch[] }} Branch */

/**
 * @param {Api.Tree} tree
 * @returns {Branch[]} The roots.
 */
function grow({ nodes, edges }) {
  /** @type {Map<number, Branch>} */
  const branches = new Map(
    nodes.map((node) => [
      node.id,
      { ...node, entries: Number(node.counters[0]), callsite: null, depth: 0, open: false, children: [] },
    ]),
  );
  // Callers come before their callees.
  for (const edge of edges) {
    const [caller, callee] = [branches.get(edge.caller), branches.get(edge.callee)];
    if (caller && callee)
      caller.children.push(Object.assign(callee, { callsite: edge.callsite, depth: caller.depth + 1 }));
  }
  const roots = [...branches.values()].filter((branch) => branch.callsite === null);
  for (let level = roots, rows = roots.length; level.length > 0;) {
    const below = level.flatMap((branch) => branch.children);
    rows += below.length;
    if (rows > FIRST_ROWS) break;
    level.forEach((branch) => (branch.open = true));
    level = below;
  }
  return roots;
}

/** @param {Api.Tree} tree */
function outline(tree) {
  const [roots, section] = [grow(tree), h("section", "card tree")];
  const most = Math.max(...tree.nodes.map((node) => Number(node.counters[0])));
  const row = (/** @type {Branch} */ branch) => {
    const { id, label, guid, children, counters, callsite } = branch;
    const toggle = () => {
      branch.open = !branch.open;
      keepingFocus(draw);
    };
    const opener = button(null, toggle, {
      id: `branch-${id}`,
      class: "twist",
      "aria-label": `Callees of ${label}`,
      "aria-expanded": String(branch.open),
      disabled: children.length === 0,
    });
    const indent = { "padding-left": `${18 * Math.min(branch.depth, DEEPEST_INDENT)}px` };
    const name = h(
      "a",
      { class: "plain", href: here({ function: guid }), title: `GUID ${guid}` },
      h("code", "trail", label),
    );
    return [
      h("span", { class: "branch", style: indent }, opener, name),
      callsite ?? h("span", "muted", "root"),
      h("span", "gain", count(BigInt(counters[0] ?? 0)), meter(most, [[branch.entries, "var(--cold)"]])),
      h(
        "code",
        "muted",
        counters.slice(0, MOST_COUNTERS).join(" "),
        counters.length > MOST_COUNTERS && ` … ${counters.length} in all`,
      ),
    ];
  };
  const draw = () => {
    const [rows, pending] = [/** @type {Branch[]} */ ([]), roots.toReversed()];
    for (let branch = pending.pop(); branch; branch = pending.pop()) {
      rows.push(branch);
      if (branch.open) pending.push(...branch.children.toReversed());
    }
    const rest =
      tree.omitted.nodes > 0 &&
      empty(`Left out: ${plural(tree.omitted.nodes, "lighter context")}. Name a function to see all of its own.`);
    fill(section, table(["Function", ">Call site", ">Entries", "Counters"], rows.map(row)), rest);
  };
  draw();
  return section;
}

/** @param {JobVisit} visit */
export async function treeView(visit) {
  const [stage, wanted] = [visit.query.get("stage") ?? "after", visit.query.get("function")];
  /** @type {Promise<Api.Tree>} */
  const tree = result(visit, "graph.json", { stage, function: wanted, max_nodes: MOST_NODES });
  const search = searchBox("A function’s name or GUID", null);
  const form = h("form", {}, search);
  form.onsubmit = (event) => {
    event.preventDefault();
    go(here({ function: search.value.trim() }));
  };
  const stages = choice("stage", stage, [
    ["before", "Before the decisions"],
    ["after", "After"],
  ]);
  return [
    h("div", "toolbar", stages, form, wanted && filterChip(wanted, { function: null })),
    later("Loading the tree…", tree.then(outline)),
  ];
}
