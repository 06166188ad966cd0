// A tile for each pair of thresholds.

import { h } from "../lib/dom.js";
import { plural, size } from "../lib/format.js";
import { openRerun } from "../parts/upload.js";
import { button, empty, meter, table } from "../parts/widgets.js";

/**
 * @param {HeapVisit} visit
 * @param {Api.Sweep} sweep
 */
export function thresholdGrid({ job, report }, { lifetimes, densities, thresholds }) {
  if (thresholds.length === 0) return empty("Other thresholds need a profile’s counters, and this job has none.");
  const most = Math.max(...thresholds.map((cell) => cell.cold_bytes));
  const tile = (/** @type {Api.SweepCell} */ cell) => {
    const { cold_lifetime, cold_density, cold_bytes: cold, wrongly_cold_bytes: wrong } = cell;
    const { hinted_bytes: hinted, cold_without_cloning_bytes: settled } = cell;
    const isOwn = cold_lifetime === report.options.cold_lifetime && cold_density === report.options.cold_density;
    const notes = [plural(cell.function_clones, "clone"), isOwn && "this job", cell.is_estimate && "estimate"];
    const content = [
      h("span", "row", h("b", {}, size(hinted + settled)), h("span", "muted", `of ${size(cold)} cold`)),
      meter(most, [
        [hinted, "var(--cold)"],
        [settled, "var(--settled)"],
        [cold - hinted - settled, "var(--missed)"],
      ]),
      h("small", {}, notes.filter(Boolean).join(" · ")),
      wrong > 0 && h("small", "bad", `${size(wrong)} wrongly cold`),
    ];
    const rerun = () => openRerun(job, { cold_lifetime, cold_density });
    return button(content, rerun, { class: "tile", "aria-current": isOwn && "true" });
  };
  const rows = lifetimes.map((lifetime, row) => [
    h("b", {}, `≥ ${lifetime} s`),
    ...thresholds.slice(row * densities.length, (row + 1) * densities.length).map(tile),
  ]);
  const caveat = "An estimate plans only the allocations that this job plans. A rerun may find others, and so differ.";
  return [
    h("div", "grid", table(["Lifetime", ...densities.map((density) => `Density < ${density}`)], rows)),
    thresholds.some((cell) => cell.is_estimate) && h("p", "footnote", caveat),
  ];
}
