// The heaviest stacks as an icicle: callers above callees, as wide as their bytes and coloured by their cold share.

import { result } from "../lib/api.js";
import { fill, h, keepingFocus } from "../lib/dom.js";
import { percent, plural, share, size, unqualified } from "../lib/format.js";
import { remember } from "../lib/route.js";
import { button, choice, empty, later, searchBox, swatch } from "../parts/widgets.js";

const MOST_NODES = 3000;
const [ROW_HEIGHT, LETTER_WIDTH] = [22, 7.5];
/** As shares of the whole width. */
const [NARROWEST, NARROWEST_NAMED] = [0.002, 0.02];

/** @typedef {Api.IcicleNode & { id: number, weight: number, depth: number, above?: Block, children: Block[], element?: HTMLElement }} Block */

/**
 * @param {Api.IcicleNode[]} nodes Parents first.
 * @param {"bytes" | "cold_bytes"} measure
 */
function link(nodes, measure) {
  /** @type {Block[]} */
  const blocks = [];
  nodes.forEach((node, id) => {
    const above = blocks[node.parent ?? -1];
    const block = { ...node, id, weight: node[measure], depth: above ? above.depth + 1 : 0, above, children: [] };
    above?.children.push(block);
    blocks.push(block);
  });
  blocks.forEach((block) => block.children.sort((a, b) => b.weight - a.weight));
  return blocks;
}

/**
 * The focus and its callers fill the width, and its callees share it.
 * @param {Block} focus
 */
function arrange(focus) {
  const placed = [{ block: focus, left: 0, width: 1 }];
  for (const { block, left: start } of placed) {
    let left = start;
    for (const child of block.children) {
      const width = share(child.weight, focus.weight);
      if (width >= NARROWEST) placed.push({ block: child, left, width });
      left += width;
    }
  }
  for (let block = focus.above; block; block = block.above) placed.push({ block, left: 0, width: 1 });
  return placed;
}

/**
 * The block that an arrow key leads to.
 * @param {Block} block
 * @param {string} key
 */
function neighbour(block, key) {
  const shown = (/** @type {Block[]} */ blocks) => blocks.filter((other) => other.element?.isConnected);
  const siblings = shown(block.above?.children ?? []);
  const place = siblings.indexOf(block);
  return {
    ArrowUp: block.above,
    ArrowDown: shown(block.children)[0],
    ArrowLeft: siblings[place - 1],
    ArrowRight: siblings[place + 1],
  }[key];
}

/**
 * @param {Block[]} blocks
 * @param {Block} root
 * @param {URLSearchParams} query
 * @param {HTMLInputElement} search
 */
function chart(blocks, root, query, search) {
  const [area, readout, matches] = [h("div", "icicle"), h("div", "readout"), h("span", "muted")];
  let focus = blocks[Number(query.get("focus"))] ?? root;

  const describe = (/** @type {Block} */ { function: name, bytes, cold_bytes: cold, hinted_bytes: hinted }) => {
    const amounts = `${size(bytes)}, ${percent(bytes, root.bytes)} of all · ${size(cold)} cold, ${percent(cold, bytes)} · ${size(hinted)} hinted by the plan`;
    fill(readout, h("code", "trail", h("b", {}, name)), h("span", {}, amounts));
  };
  const mark = () => {
    const text = search.value.trim().toLowerCase();
    const found = new Set(text ? blocks.filter((block) => block.function.toLowerCase().includes(text)) : []);
    blocks.forEach((block) => block.element?.classList.toggle("faded", text !== "" && !found.has(block)));
    fill(matches, text && plural(found.size, "matching frame"));
  };
  const element = (/** @type {ReturnType<typeof arrange>[number]} */ { block, left, width }) => {
    const style = {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${block.depth * ROW_HEIGHT}px`,
      "--cold-share": `${100 * share(block.cold_bytes, block.bytes)}%`,
      "--hinted-share": `${100 * share(block.hinted_bytes, block.bytes)}%`,
    };
    const attributes = {
      id: `frame-${block.id}`,
      class: block.depth < focus.depth && "caller",
      tabindex: block === focus ? 0 : -1,
      "aria-label": block.short_name,
      style,
    };
    const element = button(
      width >= NARROWEST_NAMED && unqualified(block.short_name, (width * innerWidth) / LETTER_WIDTH),
      () => zoom(block),
      attributes,
    );
    element.onpointerenter = element.onfocus = () => describe(block);
    element.onkeydown = (event) => {
      if (event.key.startsWith("Arrow")) event.preventDefault();
      neighbour(block, event.key)?.element?.focus();
    };
    return (block.element = element);
  };
  const draw = () => {
    const placed = arrange(focus);
    area.style.height = `${ROW_HEIGHT * (1 + Math.max(...placed.map(({ block }) => block.depth)))}px`;
    fill(area, placed.map(element));
    describe(focus);
    mark();
  };
  const zoom = (/** @type {Block} */ block) => {
    focus = block;
    remember({ focus: block.id || null });
    keepingFocus(draw);
  };
  area.onpointerleave = () => describe(focus);
  search.oninput = () => {
    remember({ search: search.value });
    mark();
  };
  search.after(
    matches,
    button("Zoom out", () => zoom(root), { "data-key": "Escape" }),
  );
  draw();
  return h("section", "card", readout, area);
}

/** @param {JobVisit} visit */
export async function icicleView(visit) {
  const measure = visit.query.get("width") === "cold_bytes" ? "cold_bytes" : "bytes";
  const search = searchBox("Search functions", visit.query.get("search"));
  /** @type {Promise<{ nodes: Api.IcicleNode[] }>} */
  const icicle = result(visit, "icicle", { max_nodes: MOST_NODES });
  const content = icicle.then(({ nodes }) => {
    const blocks = link(nodes, measure);
    return blocks[0]?.weight
      ? chart(blocks, blocks[0], visit.query, search)
      : empty("There are no such bytes to draw.");
  });
  const widths = choice("width", measure, [
    ["bytes", "All bytes"],
    ["cold_bytes", "Cold bytes"],
  ]);
  const legend = h(
    "span",
    "legend",
    h("span", "outcome", "0%", h("i", "ramp"), "100% cold"),
    h("span", "outcome", swatch("var(--cold)"), "Underline: hinted by the plan"),
  );
  return [h("div", "toolbar", widths, search, h("span", "spacer"), legend), later("Gathering the stacks…", content)];
}
