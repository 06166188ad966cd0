// The context tree as an outline. Each row is one context, before the decisions on the left and after them on the right.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { currentRoute, here, remember } from "../lib/route.js";
import { button, meter } from "../parts/widgets.js";
import { counterList } from "./counters.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Origins } from "./origins.js" */
/** @typedef {Api.TreeNode & { callsite: number | null, depth: number, depthAfter: number, children: Branch[] }} Branch */

/** Levels start open for as long as this many rows show them. */
const FIRST_ROWS = 200;
const DEEPEST_INDENT = 16;

/** @param {Api.Tree} tree */
function grow({ nodes, edges }) {
  /** @type {Map<number, Branch>} */
  const branches = new Map(
    nodes.map((node) => [node.id, { ...node, callsite: null, depth: 0, depthAfter: 0, children: [] }]),
  );
  // Callers come before their callees.
  for (const edge of edges) {
    const caller = branches.get(edge.caller);
    const callee = branches.get(edge.callee);
    if (!caller || !callee) continue;
    const callerAfter = branches.get(callee.after?.caller ?? -1) ?? caller;
    callee.callsite = edge.callsite;
    callee.depth = caller.depth + 1;
    callee.depthAfter = callerAfter.depthAfter + 1;
    caller.children.push(callee);
  }
  return branches;
}

/**
 * The first levels, and the way down to each context of the wanted function, as far as there are rows for it.
 * @param {Branch[]} roots
 * @param {Map<number, Branch>} branches
 * @param {string | undefined} wanted
 */
function openAtFirst(roots, branches, wanted) {
  /** @type {Set<number>} */
  const open = new Set();
  for (let level = roots, rows = roots.length; level.length > 0;) {
    const below = level.flatMap((branch) => branch.children);
    rows += below.length;
    if (rows > FIRST_ROWS) break;
    level.forEach((branch) => open.add(branch.id));
    level = below;
  }
  const matches = [...branches.values()].filter((branch) => branch.guid === wanted);
  const onTheWay = new Set(matches.slice(0, FIRST_ROWS));
  for (const branch of [...branches.values()].toReversed()) {
    if (!branch.children.some((child) => onTheWay.has(child))) continue;
    onTheWay.add(branch);
    open.add(branch.id);
  }
  return open;
}

/**
 * @param {"Before" | "After" | ""} side
 * @param {number} depth
 * @param {Child} heading
 * @param {Child} [counters]
 */
const half = (side, depth, heading, counters) =>
  h(
    "div",
    { class: "half", "data-side": side, style: { "--depth": String(Math.min(depth, DEEPEST_INDENT)) } },
    h("div", "branch", heading),
    counters,
  );

/** @param {Branch} branch */
const nameLink = ({ guid, label }) =>
  h(
    "a",
    { class: "plain", href: here({ function: guid, toggled: null }), title: `GUID ${guid}` },
    h("code", "trail", label),
  );

/** @param {number | null | undefined} callsite */
const place = (callsite) => h("small", {}, typeof callsite === "number" ? `call site ${callsite}` : "root");

/**
 * @param {Branch} branch
 * @param {Api.Fate} fate
 * @param {Map<number, Branch>} branches
 * @param {Origins} origins
 */
function halfAfter(branch, fate, branches, origins) {
  const caller = branches.get(fate.caller ?? -1);
  if (fate.fate !== "kept") {
    const what = fate.fate === "inlined" ? `inlined into ${caller?.label}` : "lost, with its counts";
    const mark = h("span", `fate ${fate.fate}`, `${what} (decision ${fate.decision + 1})`);
    return half("After", branch.depthAfter, [nameLink(branch), mark]);
  }
  const origin = caller && origins.trace(caller.guid, "call site", fate.callsite ?? 0);
  const heading = [nameLink(branch), place(fate.callsite), origin && h("small", "origin", `← ${origin}`)];
  const decided = { guid: branch.guid, origins, own: branch.counters.length };
  return half("After", branch.depthAfter, heading, counterList(`after${branch.id}`, fate.counters, decided));
}

/**
 * @param {Api.Tree} tree
 * @param {Origins} origins
 * @param {string | undefined} wanted A function's GUID.
 */
export function outline(tree, origins, wanted) {
  const branches = grow(tree);
  const roots = [...branches.values()].filter((branch) => branch.callsite === null);
  const openFirst = openAtFirst(roots, branches, wanted);
  const toggled = new Set(currentRoute().query.getAll("toggled").map(Number));
  const isOpen = (/** @type {Branch} */ { id }) => openFirst.has(id) !== toggled.has(id);
  const most = Math.max(...tree.nodes.map((node) => Number(node.counters[0])));
  const hasSides = tree.decisions.length > 0;
  /** @type {Map<Branch, HTMLElement>} */
  const rows = new Map();

  /** Those of these branches and their callees that no closed row hides, in order. */
  const visible = (/** @type {Branch[]} */ tops) => {
    const found = [];
    const pending = tops.toReversed();
    for (let branch = pending.pop(); branch; branch = pending.pop()) {
      found.push(rows.get(branch) ?? row(branch));
      if (isOpen(branch)) pending.push(...branch.children.toReversed());
    }
    return found;
  };
  /** @type {(branch: Branch) => HTMLElement} */
  const row = (branch) => {
    const { id, label, children, counters, after } = branch;
    const toggle = () => {
      if (!toggled.delete(id)) toggled.add(id);
      remember({ toggled: [...toggled].map(String) });
      opener.ariaExpanded = String(isOpen(branch));
      if (isOpen(branch)) element.after(...visible(children));
      else visible(children).forEach((callee) => callee.remove());
    };
    const opener = button(null, toggle, {
      class: "twist",
      "aria-label": `Callees of ${label}`,
      "aria-expanded": String(isOpen(branch)),
      disabled: children.length === 0,
    });
    const entries = h("span", { class: "gain", title: "Entries" }, count(BigInt(counters[0] ?? 0)));
    entries.append(meter(most, [[Number(counters[0]), "var(--cold)"]]));
    const heading = [opener, nameLink(branch), place(branch.callsite), h("span", "spacer"), entries];
    const isWanted = branch.guid === wanted;
    const element = h(
      "div",
      { class: `sides ${after?.fate ?? ""} ${isWanted ? "match" : ""}`, "data-reveal": isWanted },
      half(hasSides ? "Before" : "", branch.depth, heading, counterList(`before${id}`, counters)),
      after && halfAfter(branch, after, branches, origins),
    );
    rows.set(branch, element);
    return element;
  };
  const titles = hasSides && h("div", "sides titles", h("h3", {}, "Before the decisions"), h("h3", {}, "After"));
  return h("section", "card tree", titles, visible(roots));
}
