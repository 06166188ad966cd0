// What other budgets of clones and other thresholds would give.

import { ApiError, result } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go, here } from "../lib/route.js";
import { card, later, legendKey } from "../parts/widgets.js";
import { budgetCurve } from "../sweep/budgets.js";
import { thresholdGrid } from "../sweep/thresholds.js";

const USUAL_TARGET = "90";
/** As the page prints numbers. With more commas it is a list, unless a part could not stand alone. */
const THOUSANDS = /^[1-9]\d{0,2}(,\d{3}|(,\d{3})*,0\d\d(,\d{3})*)$/;

/**
 * From what the user types to the API's list: `30 1,713` and `30, 1,713` become `30,1713`.
 * @param {string} text
 */
function numberList(text) {
  const words = text.split(/[,;]?\s+|;/).filter(Boolean);
  const lists = words.map((word) => (THOUSANDS.test(word) ? word.replaceAll(",", "") : word));
  return lists.join(",").replace(/,$/, "");
}

/**
 * @param {URLSearchParams} query
 * @param {string} target
 * @param {string[]} names Of the lists.
 */
function valuesForm(query, target, names) {
  const box = (/** @type {string} */ name) => {
    const value = query.get(name)?.replaceAll(",", " ");
    const input = h("input", { name, id: name, value, placeholder: "automatic, or 1 10 100" });
    return h("label", "row", h("span", "capitalized", name), input);
  };
  const share = h("input", { id: "target", type: "number", min: 0, max: 100, step: "any", value: target });
  const goal = h("label", "row", "Target", share, "% of the ceiling");
  const form = h("form", "toolbar", goal, names.map(box), h("button", {}, "Sweep"));
  form.onsubmit = (event) => {
    event.preventDefault();
    const values = new FormData(form);
    const lists = Object.fromEntries(names.map((name) => [name, numberList(String(values.get(name)))]));
    go(here({ ...lists, target_percent: share.value }));
  };
  return form;
}

/**
 * The server's remedies for these speak of a job's files, or of its own syntax.
 * @param {unknown} error
 * @returns {never}
 */
function reword(error) {
  if (!(error instanceof ApiError)) throw error;
  const { fault } = error;
  if (["time_limit", "memory_limit"].includes(fault.code))
    throw new ApiError({ ...fault, remedy: "give fewer lifetimes and densities" });
  throw new ApiError({ ...fault, remedy: fault.remedy.replace("separated by commas", "separated by spaces") });
}

/** @param {HeapVisit} visit */
export async function sweepView(visit) {
  const { job, query, report } = visit;
  const names = report.recording ? ["budgets"] : ["budgets", "lifetimes", "densities"];
  const target = query.get("target_percent") ?? USUAL_TARGET;
  const lists = Object.fromEntries(names.map((name) => [name, query.get(name)]));
  const legend = [
    legendKey("var(--cold)", "Hinted by the plan"),
    legendKey("var(--settled)", "Cold without cloning"),
    legendKey("var(--missed)", "Missed"),
    `A tile reruns the job, with its ${job.options.planner} planner`,
  ];
  const cards = (/** @type {Api.Sweep} */ sweep) => [
    card(
      "What each clone buys",
      `Partition planner, at this job’s ${report.recording ? "split" : "thresholds"}`,
      budgetCurve(job, sweep, Number(target)),
    ),
    !report.recording && card("Hinted bytes at other thresholds", legend, thresholdGrid(visit, sweep)),
  ];
  /** @type {Promise<Api.Sweep>} */
  const sweep = result(visit, "sweep", { ...lists, target_percent: target });
  return [valuesForm(query, target, names), later("Planning each point…", sweep.then(cards, reword))];
}
