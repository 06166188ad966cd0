// What other thresholds and other budgets of clones would give. Each point is a plan, so the halves load apart.

import { result } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, percent, plural, size } from "../lib/format.js";
import { go, here } from "../lib/route.js";
import { axisTo, lineChart } from "../parts/chart.js";
import { openRerun } from "../parts/options.js";
import { button, card, empty, later, meter, swatch, table } from "../parts/widgets.js";

/**
 * @param {JobVisit} visit
 * @param {Promise<Api.Sweep>} pending
 */
async function budgetCurve(visit, pending) {
  const { job } = visit;
  const { budgets } = await pending;
  const ceiling = budgets[0]?.ceiling_bytes ?? 0;
  if (ceiling === 0) return empty("At this job’s thresholds there is nothing for clones to gain.");
  const points = budgets
    .toSorted((a, b) => a.function_clones - b.function_clones)
    .map((budget) => ({
      x: budget.function_clones,
      y: budget.hinted_bytes,
      label: `With ${plural(budget.function_clones, "clone")}: ${size(budget.hinted_bytes)}, ${percent(budget.hinted_bytes, ceiling)} of the ceiling`,
      marked: budget.function_clones === job.score?.function_clones,
      choose: () => openRerun(job, { planner: "partition", max_clones: budget.max_clones }),
    }));
  const chart = lineChart({
    title: "Hinted bytes against clones. Click a point to rerun with that budget.",
    height: 250,
    x: axisTo(points.at(-1)?.x ?? 0, count),
    y: axisTo(ceiling, size),
    limit: { y: ceiling, label: `ceiling, ${size(ceiling)}` },
    points,
  });
  const rows = points.map(({ x, y }) => [count(x), size(y), percent(y, ceiling)]);
  return h("div", "budget", chart, table([">Clones", ">Hinted", ">Of the ceiling"], rows));
}

/**
 * @param {JobVisit} visit
 * @param {Promise<Api.Sweep>} pending
 */
async function thresholdGrid(visit, pending) {
  const { job } = visit;
  const sweep = await pending;
  if (sweep.thresholds.length === 0) return empty("Other thresholds need a profile’s counters, and this job has none.");
  /** @type {Api.Report} */
  const { options } = await result(visit, "report");
  const most = Math.max(...sweep.thresholds.map((cell) => cell.cold_bytes));
  const tile = (/** @type {Api.SweepCell} */ cell) => {
    const {
      cold_lifetime,
      cold_density,
      cold_bytes: cold,
      hinted_bytes: hinted,
      cold_without_cloning_bytes: settled,
    } = cell;
    const isOwn = cold_lifetime === options.cold_lifetime && cold_density === options.cold_density;
    const content = [
      h("span", "row", h("b", {}, size(hinted + settled)), h("span", "muted", `of ${size(cold)} cold`)),
      meter(most, [
        [hinted, "var(--cold)"],
        [settled, "var(--settled)"],
        [cold - hinted - settled, "var(--missed)"],
      ]),
      h("small", {}, plural(cell.function_clones, "clone"), isOwn && " · this job"),
    ];
    return button(content, () => openRerun(job, { cold_lifetime, cold_density }), {
      class: "tile",
      "aria-current": isOwn && "true",
    });
  };
  const rows = sweep.lifetimes.map((lifetime, row) => [
    h("b", {}, `≥ ${lifetime} s`),
    ...sweep.thresholds.slice(row * sweep.densities.length, (row + 1) * sweep.densities.length).map(tile),
  ]);
  return h("div", "grid", table(["Lifetime", ...sweep.densities.map((density) => `Density < ${density}`)], rows));
}

/** @param {URLSearchParams} query */
function valuesForm(query) {
  const names = ["lifetimes", "densities", "budgets"];
  const box = (/** @type {string} */ name) =>
    h(
      "label",
      "row",
      h("span", "capitalized", name),
      h("input", { name, id: name, value: query.get(name), placeholder: "automatic, or 1, 10, 100" }),
    );
  const form = h("form", "toolbar", names.map(box), h("button", {}, "Sweep"));
  form.onsubmit = (event) => {
    event.preventDefault();
    go(here(Object.fromEntries(names.map((name) => [name, String(new FormData(form).get(name)).trim()]))));
  };
  return form;
}

/** @param {JobVisit} visit */
export async function sweepView(visit) {
  const { query } = visit;
  /** @type {Promise<Api.Sweep>} */
  const pending = result(visit, "sweep", {
    lifetimes: query.get("lifetimes"),
    densities: query.get("densities"),
    budgets: query.get("budgets"),
  });
  const key = (/** @type {string} */ colour, /** @type {string} */ text) =>
    h("span", "outcome", swatch(`var(--${colour})`), text);
  const legend = [
    key("cold", "Hinted by the plan"),
    key("settled", "Cold without cloning"),
    key("missed", "Missed"),
    "Click a tile to rerun with it",
  ];
  return [
    valuesForm(visit.query),
    card(
      "What each clone buys",
      "Partition planner, at this job’s thresholds",
      later("Planning with each budget…", budgetCurve(visit, pending)),
    ),
    card(
      "Hinted bytes at other thresholds",
      legend,
      later("Planning at each pair of thresholds…", thresholdGrid(visit, pending)),
    ),
  ];
}
