// A line chart whose points can be chosen.

import { h, svg } from "../lib/dom.js";

/** @typedef {Point & { label: string, choose: () => void, note?: string, isOffLine?: boolean }} ChartPoint */
/** @typedef {{ least: number, most: number, ticks: number[], format: (value: number) => string }} Axis */

const MARGIN = { left: 72, right: 48, top: 16, bottom: 28 };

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
 * It is drawn again at each width, so that its text keeps its size.
 * @param {{ title: string, height: number, x: Axis, y: Axis, points: ChartPoint[], limit?: { y: number, label: string } }} chart
 */
export function lineChart({ title, height, x, y, points, limit }) {
  const [plot, readout] = [h("div", { style: { height: `${height}px` } }), h("figcaption", {}, title)];
  const draw = (/** @type {number} */ width) => {
    const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
    const along = (/** @type {Axis} */ axis, /** @type {number} */ value) =>
      (value - axis.least) / (axis.most - axis.least || 1);
    const toX = (/** @type {number} */ value) => left + (right - left) * along(x, value);
    const toY = (/** @type {number} */ value) => bottom - (bottom - top) * along(y, value);
    const rule = (/** @type {string} */ kind, /** @type {number} */ value) =>
      svg("line", { class: kind, x1: left, x2: right, y1: toY(value), y2: toY(value) });
    const dot = (/** @type {ChartPoint} */ point) => {
      const [enter, leave] = [() => (readout.textContent = point.label), () => (readout.textContent = title)];
      const place = { cx: toX(point.x), cy: toY(point.y), r: point.note ? 6 : 4.5 };
      const circle = svg("circle", {
        ...place,
        class: point.isOffLine ? "apart" : point.note && "marked",
        tabindex: 0,
        role: "button",
        "aria-label": point.label,
      });
      ["pointerenter", "focus"].forEach((name) => circle.addEventListener(name, enter));
      ["pointerleave", "blur"].forEach((name) => circle.addEventListener(name, leave));
      circle.onclick = point.choose;
      const anchor = place.cx > width / 2 ? "end" : "start";
      const note = { x: place.cx, y: place.cy + (place.cy + 20 > bottom ? -12 : 20), "text-anchor": anchor };
      return [circle, point.note && svg("text", { ...note, class: "note" }, point.note)];
    };
    const joined = points.filter((point) => !point.isOffLine);
    const line = joined.map((point) => `${toX(point.x)},${toY(point.y)}`).join(" ");
    const floor = [joined.at(-1), joined[0]].map((point) => `${toX(point?.x ?? 0)},${bottom}`).join(" ");
    const picture = svg(
      "svg",
      { width, height, role: "group", "aria-label": title },
      y.ticks.map((tick) => [
        rule("grid", tick),
        svg("text", { class: "y", x: left - 10, y: toY(tick) + 4 }, y.format(tick)),
      ]),
      x.ticks.map((tick) => svg("text", { class: "x", x: toX(tick), y: height - 8 }, x.format(tick))),
      limit && [rule("limit", limit.y), svg("text", { x: left + 6, y: toY(limit.y) - 5 }, limit.label)],
      svg("polygon", { points: `${line} ${floor}` }),
      svg("polyline", { points: line }),
      points.map(dot),
    );
    plot.replaceChildren(picture);
  };
  new ResizeObserver(() => plot.isConnected && draw(plot.clientWidth)).observe(plot);
  return h("figure", "chart", plot, readout);
}
