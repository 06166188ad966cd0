// Resident memory over a recorded run, busy below and idle above.

import { h, svg } from "../lib/dom.js";
import { rough, size } from "../lib/format.js";
import { axisTo, plot } from "../parts/chart.js";
import { card, legendKey, select } from "../parts/widgets.js";

/** @param {number} seconds */
const clock = (seconds) => (seconds < 600 ? `${rough(seconds)} s` : `${rough(seconds / 60)} min`);

/**
 * The recording leaves out figures that are 0.
 * @param {Api.Window} window
 */
function figuresOf({ end_seconds: end, held_bytes: held, totals }) {
  const { resident_bytes: resident = 0, touched_bytes: busy = 0, cold_heap_resident_bytes: coldHeap = 0 } = totals;
  return { end, held, busy, coldHeap, resident: Math.max(resident, busy), interval: totals.interval_seconds ?? 0 };
}

/** @param {Api.Window[]} windows */
function chart(windows) {
  const all = windows.map(figuresOf);
  const [first, second] = all;
  // What was skipped is not known, so the first window is taken to be as long as the next.
  const start = first ? Math.max(0, first.end - (second ? second.end - first.end : first.interval)) : 0;
  return plot({
    title: "Each column is a stretch of the run. Its busy part is what was touched in one interval.",
    height: 200,
    x: axisTo(all.at(-1)?.end ?? 0, clock),
    y: axisTo(Math.max(...all.map(({ resident }) => resident)), size),
    marks: ({ toX, toY, describe }) =>
      all.map(({ end, held, busy, resident, coldHeap }, place) => {
        const from = all[place - 1]?.end ?? start;
        const across = { x: toX(from), width: Math.max(1, toX(end) - toX(from) - 1) };
        const part = (/** @type {string} */ kind, /** @type {number} */ low, /** @type {number} */ high) =>
          svg("rect", { ...across, class: kind, y: toY(high), height: toY(low) - toY(high) });
        const facts = [`${size(busy)} busy`, `${size(resident - busy)} idle`, `about ${size(held)} held in blocks`];
        if (coldHeap > 0) facts.push(`${size(coldHeap)} in the cold heap`);
        const column = svg("g", { class: "window", role: "img" }, part("busy", 0, busy), part("idle", busy, resident));
        return describe(column, `${clock(from)} to ${clock(end)}: ${facts.join(", ")}`);
      }),
  });
}

/**
 * @param {Visit} visit
 * @param {Api.Recorded} recorded
 */
export function timelineCard({ query }, { runs }) {
  const place = runs[Number(query.get("run"))] ? Number(query.get("run")) : 0;
  /** @type {[string, string][]} */
  const names = runs.map(({ command }, index) => [String(index), `Run ${index + 1} of ${runs.length}: ${command}`]);
  const aside = [
    legendKey("var(--warm)", "Busy"),
    legendKey("var(--cold)", "Idle"),
    runs.length > 1 && select("run", "Run", String(place), names),
  ];
  const sum = runs.length > 1 && h("p", "footnote", "This is one run. The other figures add all of them up.");
  return card("Memory over the run", aside, chart(runs[place]?.windows ?? []), sum);
}
