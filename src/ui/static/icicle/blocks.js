// The icicle's frames as a tree, and where each is drawn.

import { share } from "../lib/format.js";

/** @typedef {"bytes" | "cold_bytes" | "missed_bytes" | "idle_bytes"} Measure */
/** @typedef {Api.IcicleNode & { weight: number, depth: number, above?: Block, children: Block[], element?: HTMLElement }} Block */
/** @typedef {{ block: Block, left: number, width: number }} Placed As shares of the whole width. */

const NARROWEST = 0.002;

/**
 * @param {Api.IcicleNode[]} nodes Parents first.
 * @param {Measure} measure
 */
export function link(nodes, measure) {
  /** @type {Block[]} */
  const blocks = [];
  for (const node of nodes) {
    const above = blocks[node.parent ?? -1];
    const block = { ...node, weight: node[measure] ?? 0, depth: above ? above.depth + 1 : 0, above, children: [] };
    above?.children.push(block);
    blocks.push(block);
  }
  blocks.forEach((block) => block.children.sort((a, b) => b.weight - a.weight));
  return blocks;
}

/**
 * The focus and its callers fill the width, and its callees share it.
 * @param {Block} focus
 * @returns {Placed[]}
 */
export function arrange(focus) {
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
export function neighbour(block, key) {
  const shown = (/** @type {Block[]} */ blocks) => blocks.filter((other) => other.element);
  const siblings = shown(block.above?.children ?? []);
  const place = siblings.indexOf(block);
  return {
    ArrowUp: block.above,
    ArrowDown: shown(block.children)[0],
    ArrowLeft: siblings[place - 1],
    ArrowRight: siblings[place + 1],
  }[key];
}
