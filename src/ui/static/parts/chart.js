// Charts: axes with any marks between them, and a line whose points can be chosen.

import { h, svg } from "../lib/dom.js";

/** @import { Child } from "../lib/dom.js" */
/** @typedef {Point & { label: string, choose: () => void, note?: string, isOffLine?: boolean, isOnTop?: boolean }} ChartPoint */
/** @typedef {{ least: number, most: number, ticks: number[], format: (value: number) => string, isLog?: boolean }} Axis */
/** @typedef {{ title: string, height: number, x: Axis, y: Axis, limit?: { y: number, label: string } }} Frame */
/**
 * What marks are drawn with. `describe` shows a mark's text below the chart while it has the pointer or the focus.
 * @typedef {object} Canvas
 * @property {(value: number) => number} toX
 * @property {(value: number) => number} toY
 * @property {(mark: SVGElement, text: string) => SVGElement} describe
 * @property {number} width
 * @property {number} bottom
 */

const MARGIN = { left: 72, right: 56, top: 20, bottom: 28 };
/** Between the middles of two labels of the lower axis. */
const LEAST_TICK_GAP = 64;

/**
 * An axis from zero, with ticks at whole, round numbers.
 * @param {number} most
 * @param {Axis["format"]} format
 * @returns {Axis}
 */
export function axisTo(most, format) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most / 5, 1)));
  const step = power * ([1, 2, 5].find((factor) => factor * power * 5 >= most) ?? 10);
  const ticks = Array.from({ length: Math.max(Math.ceil(most / step), 1) + 1 }, (_, index) => index * step);
  return { least: 0, most: ticks.at(-1) ?? 1, ticks, format };
}

/**
 * An axis with a tick at each power of ten.
 * @param {number} least More than 0.
 * @param {number} most
 * @param {Axis["format"]} format
 * @returns {Axis}
 */
export function logAxis(least, most, format) {
  const first = Math.floor(Math.log10(least));
  const length = Math.max(Math.ceil(Math.log10(most)) - first, 1) + 1;
  const ticks = Array.from({ length }, (_, index) => Number(`1e${first + index}`));
  return { least: ticks[0] ?? 1, most: ticks.at(-1) ?? 10, ticks, format, isLog: true };
}

/**
 * From 0 to 1.
 * @param {Axis} axis
 * @param {number} value
 */
function along({ least, most, isLog }, value) {
  const scale = isLog ? Math.log10 : Number;
  return (scale(value) - scale(least)) / (scale(most) - scale(least) || 1);
}

/**
 * @param {SVGElement} mark
 * @param {() => void} choose
 */
export function choosable(mark, choose) {
  mark.role = "button";
  mark.onclick = choose;
}

/**
 * It is drawn again at each width, so that its text keeps its size.
 * @param {Frame & { marks: (canvas: Canvas) => Child }} chart
 */
export function plot({ title, height, x, y, limit, marks }) {
  const [area, readout] = [h("div", { style: { height: `${height}px` } }), h("figcaption", {}, title)];
  /** @type {Canvas["describe"]} */
  const describe = (mark, text) => {
    mark.setAttribute("tabindex", "0");
    mark.setAttribute("aria-label", text);
    for (const name of ["pointerenter", "focus"]) mark.addEventListener(name, () => (readout.textContent = text));
    for (const name of ["pointerleave", "blur"]) mark.addEventListener(name, () => (readout.textContent = title));
    return mark;
  };
  const draw = (/** @type {number} */ width) => {
    const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
    const toX = (/** @type {number} */ value) => left + (right - left) * along(x, value);
    const toY = (/** @type {number} */ value) => bottom - (bottom - top) * along(y, value);
    const rule = (/** @type {string} */ kind, /** @type {number} */ value) =>
      svg("line", { class: kind, x1: left, x2: right, y1: toY(value), y2: toY(value) });
    const stride = Math.ceil((LEAST_TICK_GAP * (x.ticks.length - 1)) / Math.max(1, right - left));
    const labelled = x.ticks.filter((_, place) => place % stride === 0);
    const picture = svg(
      "svg",
      { width, height, role: "group", "aria-label": title },
      y.ticks.map((tick) => [
        rule("grid", tick),
        svg("text", { class: "y", x: left - 10, y: toY(tick) + 4 }, y.format(tick)),
      ]),
      labelled.map((tick) => svg("text", { class: "x", x: toX(tick), y: height - 8 }, x.format(tick))),
      limit && [rule("limit", limit.y), svg("text", { x: left + 6, y: toY(limit.y) - 5 }, limit.label)],
      marks({ toX, toY, describe, width, bottom }),
    );
    area.replaceChildren(picture);
  };
  new ResizeObserver(() => area.isConnected && draw(area.clientWidth)).observe(area);
  return h("figure", "chart", area, readout);
}

/**
 * Points can lie almost on each other. So that a click finds them, those with a note are drawn over the others, and
 * one that `isOnTop` over those.
 * @param {Frame & { points: ChartPoint[] }} chart
 */
export function lineChart({ points, ...frame }) {
  const marks = (/** @type {Canvas} */ { toX, toY, describe, width, bottom }) => {
    const dot = (/** @type {ChartPoint} */ point) => {
      const place = { cx: toX(point.x), cy: toY(point.y), r: point.note ? 6 : 4.5 };
      const circle = svg("circle", { ...place, class: point.isOffLine ? "apart" : point.note && "marked" });
      choosable(circle, point.choose);
      const anchor = place.cx > width / 2 ? "end" : "start";
      const note = { x: place.cx, y: place.cy + (place.cy + 20 > bottom ? -12 : 20), "text-anchor": anchor };
      return [describe(circle, point.label), point.note && svg("text", { ...note, class: "note" }, point.note)];
    };
    const joined = points.filter((point) => !point.isOffLine);
    const line = joined.map((point) => `${toX(point.x)},${toY(point.y)}`).join(" ");
    const floor = [joined.at(-1), joined[0]].map((point) => `${toX(point?.x ?? 0)},${bottom}`).join(" ");
    const height = (/** @type {ChartPoint} */ point) => (point.isOnTop ? 2 : Number(Boolean(point.note)));
    return [
      joined.length > 0 && [svg("polygon", { points: `${line} ${floor}` }), svg("polyline", { points: line })],
      ...points.toSorted((a, b) => height(a) - height(b)).map(dot),
    ];
  };
  return plot({ ...frame, marks });
}
