// What each clone buys, and the fewest clones that reach a target.

import { h } from "../lib/dom.js";
import { count, percent, plural, size } from "../lib/format.js";
import { overCeilingNote } from "../parts/ceiling.js";
import { axisTo, lineChart } from "../parts/chart.js";
import { openRerun } from "../parts/upload.js";
import { button, empty, table } from "../parts/widgets.js";

/** @typedef {Api.Gain & { max_clones: number | null, notes: string[], isClassic?: boolean }} Stop */

/** @param {Api.Gain} gain */
const wrongly = ({ wrongly_cold_bytes: bytes }) => (bytes > 0 ? `, and ${size(bytes)} wrongly cold` : "");

/**
 * One for each distinct plan, by their clones.
 * @param {Api.Job} job
 * @param {Api.Sweep} sweep
 */
function stopsOf({ options }, { budgets, own, target }) {
  /** @type {Stop[]} */
  const stops = [];
  const add = (/** @type {Omit<Stop, "notes">} */ plan, /** @type {string[]} */ notes) => {
    const isSame = (/** @type {Stop} */ stop) =>
      stop.function_clones === plan.function_clones && stop.hinted_bytes === plan.hinted_bytes;
    const same = !plan.isClassic && stops.find(isSame);
    if (same) same.notes.push(...notes);
    else stops.push({ ...plan, notes });
  };
  if (target) add(target, ["target"]);
  budgets.forEach((budget) => add(budget, []));
  const isClassic = options.planner === "classic";
  add({ ...own, max_clones: options.max_clones, isClassic }, [isClassic ? "this job, classic" : "this job"]);
  return stops.sort((a, b) => a.function_clones - b.function_clones || a.hinted_bytes - b.hinted_bytes);
}

/**
 * @param {Api.Job} job
 * @param {Api.Sweep} sweep
 * @param {number} wanted The target, in percent.
 */
function answer(job, { target, own }, wanted) {
  const goal = `${wanted}% of the ceiling, ${size((own.ceiling_bytes * wanted) / 100)}`;
  if (!target)
    return h("div", "answer", h("h2", {}, `No number of clones reaches ${goal}, with this job’s other options`));
  const { function_clones: clones, hinted_bytes: hinted, ceiling_bytes: ceiling, max_clones } = target;
  const reach = `${clones === 1 ? "clone hints" : "clones hint"} ${percent(hinted, ceiling)} of the ceiling`;
  return h(
    "div",
    "answer",
    h("h2", {}, h("b", {}, count(clones)), ` ${reach}${wrongly(target)}`),
    h("span", "muted", `The fewest with which the planner reaches ${goal}`),
    button("Rerun with this budget", () => openRerun(job, { planner: "partition", max_clones })),
  );
}

/**
 * @param {Api.Job} job
 * @param {Api.Sweep} sweep
 * @param {number} wanted The target, in percent.
 */
export function budgetCurve(job, sweep, wanted) {
  const ceiling = sweep.own.ceiling_bytes;
  const stops = stopsOf(job, sweep);
  const most = Math.max(ceiling, ...stops.map((stop) => stop.hinted_bytes));
  if (most === 0) return empty("With what is cold in this job, there is nothing for clones to gain.");
  const rerun = (/** @type {Stop} */ { isClassic, max_clones }) =>
    openRerun(job, isClassic ? {} : { planner: "partition", max_clones });
  const point = (/** @type {Stop} */ stop) => {
    const { function_clones: clones, hinted_bytes: hinted, notes, isClassic } = stop;
    const gain = `${size(hinted)}, ${percent(hinted, ceiling)} of the ceiling${wrongly(stop)}`;
    return {
      x: clones,
      y: hinted,
      label: [`With ${plural(clones, "clone")}: ${gain}`, ...notes].join(" · "),
      note: notes.join(", "),
      isOffLine: isClassic,
      isOnTop: notes.includes("target"),
      choose: () => rerun(stop),
    };
  };
  const chart = lineChart({
    title: "Hinted bytes against clones. Click a point or a row to rerun with that budget.",
    height: 250,
    x: axisTo(stops.at(-1)?.function_clones ?? 0, count),
    y: axisTo(most, size),
    limit: { y: ceiling, label: `ceiling, ${size(ceiling)}` },
    points: stops.map(point),
  });
  const hasWrong = stops.some((stop) => stop.wrongly_cold_bytes > 0);
  const row = (/** @type {Stop} */ stop) => [
    h("small", {}, stop.notes.join(", ")),
    button(count(stop.function_clones), () => rerun(stop), {
      class: "link whole-row",
      "aria-label": `Rerun with ${plural(stop.function_clones, "clone")}`,
    }),
    size(stop.hinted_bytes),
    percent(stop.hinted_bytes, ceiling),
    ...(hasWrong ? [h("span", { class: stop.wrongly_cold_bytes > 0 && "bad" }, size(stop.wrongly_cold_bytes))] : []),
  ];
  const headings = ["", ">Clones", ">Hinted", ">Of the ceiling", ...(hasWrong ? [">Wrongly cold"] : [])];
  return [
    answer(job, sweep, wanted),
    h("div", "budget", chart, table(headings, stops.map(row))),
    overCeilingNote(stops),
  ];
}
