// The heaviest stacks as an icicle: callers above callees, as wide as their bytes and coloured by their cold share.

import { arrange, link, neighbour } from "../icicle/blocks.js";
import { framePanel } from "../icicle/panel.js";
import { result } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { percent, plural, share, size, unqualified } from "../lib/format.js";
import { go, here, jobLink, remember } from "../lib/route.js";
import { isMiss, outcomeColour, outcomeTitle } from "../parts/outcomes.js";
import { scopeChips, wantedFunction } from "../parts/scope.js";
import { FunctionSearch } from "../parts/search.js";
import { button, choice, empty, errorNotice, legendKey } from "../parts/widgets.js";

/** @import { Block, Measure, Placed } from "../icicle/blocks.js" */

const MOST_NODES = 3000;
const [ROW_HEIGHT, LETTER_WIDTH] = [24, 9];
/** As shares of the whole width. */
const [NARROWEST_NAMED, NARROWEST_MATCH] = [0.02, 0.08];

/** @type {[Measure, string][]} */
const MEASURES = [
  ["bytes", "All bytes"],
  ["cold_bytes", "Cold bytes"],
  ["missed_bytes", "Missed bytes"],
  ["idle_bytes", "Idle bytes"],
];

/**
 * The cold bytes within a frame's width, by what becomes of them.
 * @param {Block} block
 * @param {Measure} measure
 * @returns {{ title: string, colour: string, bytes: number }[]}
 */
function underlineParts(block, measure) {
  const outcomes = (measure === "idle_bytes" && block.idle_outcomes) || block.outcomes;
  const part = (/** @type {string} */ name) => ({
    title: outcomeTitle(name),
    colour: outcomeColour(name),
    bytes: outcomes[name] ?? 0,
  });
  const misses = Object.keys(outcomes).filter(isMiss).sort().map(part);
  if (measure === "missed_bytes") return misses;
  const missed = misses.reduce((sum, { bytes }) => sum + bytes, 0);
  return [part("hinted"), part("cold_without_cloning"), { title: "Missed", colour: "var(--missed)", bytes: missed }];
}

/**
 * @param {Block} block
 * @param {Measure} measure
 */
function underline(block, measure) {
  const stops = [];
  let end = 0;
  for (const { colour, bytes } of underlineParts(block, measure)) {
    end += bytes;
    stops.push(`${colour} 0 ${100 * share(end, block.weight)}%`);
  }
  return `linear-gradient(to right, ${[...stops, "transparent 0 100%"].join(", ")})`;
}

/** @param {Block} block */
function amounts({ bytes, cold_bytes: cold, hinted_bytes: hinted, missed_bytes: missed, idle_bytes: idle }) {
  return [
    size(bytes),
    ...(idle === undefined ? [] : [`${size(idle)} idle`]),
    `${size(cold)} cold, ${percent(cold, bytes)}`,
    `${size(hinted)} hinted by the plan`,
    `${size(cold - hinted - missed)} without cloning`,
    `${size(missed)} missed`,
  ].join(" · ");
}

/** @param {Block} block */
const zoom = (block) => go(here({ focus: block.id }));

/**
 * @param {Block} focus
 * @param {Measure} measure
 */
function chart(focus, measure) {
  const readout = h("div", "readout");
  const describe = (/** @type {Block} */ block) =>
    fill(readout, h("code", "trail", h("b", {}, block.function)), h("span", {}, amounts(block)));
  const element = (/** @type {Placed} */ { block, left, width }) => {
    const style = {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${block.depth * ROW_HEIGHT}px`,
      "--cold-share": `${100 * share(block.cold_bytes, block.bytes)}%`,
      "--underline": underline(block, measure),
    };
    const name = width >= NARROWEST_NAMED && unqualified(block.short_name, (width * innerWidth) / LETTER_WIDTH);
    const element = button(name, () => block !== focus && zoom(block), {
      id: `frame-${block.id}`,
      class: block.depth < focus.depth && "caller",
      tabindex: block === focus ? 0 : -1,
      "aria-label": block.short_name,
      style,
    });
    element.onpointerenter = element.onfocus = () => describe(block);
    element.onkeydown = (event) => {
      if (event.key.startsWith("Arrow")) event.preventDefault();
      neighbour(block, event.key)?.element?.focus();
    };
    return (block.element = element);
  };
  const placed = arrange(focus);
  const rows = 1 + Math.max(...placed.map(({ block }) => block.depth));
  const area = h("div", { class: "icicle", style: { height: `${ROW_HEIGHT * rows}px` } }, placed.map(element));
  area.onpointerleave = () => describe(focus);
  describe(focus);
  return h("div", {}, readout, area);
}

/**
 * Fades the frames that do not match, as the user types.
 * @param {FunctionSearch} search
 * @param {Block[]} blocks
 */
function connectSearch(search, blocks) {
  const tally = h("span", { class: "muted", role: "status" });
  const drawn = blocks.filter((block) => block.element);
  const mark = () => {
    const text = search.text.toLowerCase();
    const found = new Set(drawn.filter((block) => block.function.toLowerCase().includes(text)));
    drawn.forEach((block) => block.element?.classList.toggle("faded", !found.has(block)));
    fill(tally, text && `${plural(found.size, "frame")} drawn; Enter looks in the whole program`);
  };
  search.input.addEventListener("input", () => {
    remember({ search: search.input.value });
    mark();
  });
  search.element.after(tally);
  mark();
}

/**
 * @param {Block} root
 * @param {Measure} measure
 */
function legend(root, measure) {
  const ramp = h("span", "outcome", "0%", h("i", "ramp"), "100% cold");
  return h(
    "p",
    "legend",
    ramp,
    "Underline:",
    underlineParts(root, measure).map(({ colour, title }) => legendKey(colour, title)),
  );
}

/**
 * @param {HeapVisit} visit
 * @param {Measure} measure
 * @param {FunctionSearch} search
 */
async function picture(visit, measure, search) {
  const { job, query } = visit;
  /** @type {Api.HeapFunction | undefined} */
  const wanted = await wantedFunction(visit);
  const name = query.get("function");
  if (name && !wanted) return empty(`No function is called “${name}”. Search for a part of it.`);
  const frame = query.get("focus")?.includes(".") ? query.get("focus") : null;
  /** @type {Api.Icicle} */
  const icicle = await result(visit, "icicle", { max_nodes: MOST_NODES, width: measure, function: name, frame });
  const blocks = link(icicle.nodes, measure);
  const [root] = blocks;
  if (!root?.weight) {
    const bytes = measure.replace("_", " ");
    const contexts = h("a", { href: jobLink(job, "contexts", { function: name }) }, "See the contexts");
    return empty(wanted ? `No ${bytes} come through ${wanted.short_name}. ` : `There are no ${bytes}. `, contexts);
  }
  let focus = blocks[icicle.focus ?? -1];
  if (!focus?.weight) {
    const out = h("a", { href: here({ focus: null }) }, "Zoom out");
    return empty(`That frame has no ${measure.replace("_", " ")}. `, out);
  }

  const matches = blocks.filter((block) => block.guid === wanted?.guid).sort((a, b) => b.weight - a.weight);
  const [match] = frame ? [] : matches;
  if (match && share(match.weight, root.weight) < NARROWEST_MATCH) focus = match;
  const drawing = chart(focus, measure);
  matches.forEach((block) => block.element?.classList.add("match"));
  (match ?? focus).element?.setAttribute("data-reveal", "");
  connectSearch(search, blocks);
  const zoomOut = button("Zoom out", () => zoom(root), { "data-key": "Escape", disabled: focus === root });
  const unseen =
    wanted &&
    !frame &&
    !match &&
    h("p", "muted", `${wanted.short_name} made a tail call, and so has no frame. These stacks ran through it.`);
  return [
    h("div", "toolbar", zoomOut, unseen, h("span", "spacer"), legend(root, measure)),
    h("section", "card frames", drawing, framePanel(visit, focus)),
    blocks.some((block) => !block.element) || blocks.length === MOST_NODES
      ? h("p", "muted", "Frames that are too narrow are left out. Click a frame to see those below it.")
      : null,
  ];
}

/** @param {HeapVisit} visit */
export async function icicleView(visit) {
  const measures = MEASURES.filter(([name]) => name !== "idle_bytes" || visit.report.recording);
  const measure = measures.find(([name]) => name === visit.query.get("width"))?.[0] ?? "bytes";
  const search = new FunctionSearch(visit, (found) => {
    // It must be seen, even if it has none of the bytes that are drawn now.
    const width = "bytes" in found && measure !== "idle_bytes" && found[measure] > 0 ? visit.query.get("width") : null;
    go(here({ function: found.guid, width, focus: null, search: null }));
  });
  const toolbar = h("div", "toolbar", choice("width", measure, measures), search.element, await scopeChips(visit));
  return [toolbar, ...[await picture(visit, measure, search).catch(errorNotice)].flat()];
}
