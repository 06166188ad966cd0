// A job's options: as a form, and as text.

import { h } from "../lib/dom.js";
import { field } from "./dialog.js";

/** What the API takes for a limit that is not set. */
const UNSET = "none";

/** @type {{ name: Exclude<keyof Api.Options, "cold_through" | "never_cold">, label: string, usual: string, help: string, unset?: string, step?: string, isText?: boolean, isForMemProf?: boolean, choices?: string[] }[]} */
export const OPTIONS = [
  {
    name: "cold_lifetime",
    label: "Cold lifetime",
    usual: "200",
    help: "Cold memory lives at least this many seconds",
    isForMemProf: true,
    isText: true,
  },
  {
    name: "cold_density",
    label: "Cold density",
    usual: "0.05",
    help: "and has fewer accesses per byte per second. Either can be auto",
    isForMemProf: true,
    isText: true,
  },
  {
    name: "planner",
    label: "Planner",
    usual: "partition",
    help: "Classic is LLVM’s algorithm",
    choices: ["partition", "classic"],
  },
  {
    name: "max_clones",
    label: "Most clones",
    usual: UNSET,
    unset: "no limit",
    help: "For the partition planner",
    step: "1",
  },
  {
    name: "recursion",
    label: "Recursion",
    usual: "fold",
    help: "Unroll learns this run’s depths",
    choices: ["fold", "unroll"],
  },
  { name: "min_cold_percent", label: "Least cold percent", usual: "100", help: "Hint a mixed chain that is this cold" },
  {
    name: "tail_call_depth",
    label: "Tail call depth",
    usual: "5",
    help: "Frames in a row that may be missing",
    step: "1",
  },
  {
    name: "cold_originals",
    label: "Cold originals",
    usual: "forbid",
    help: "Forbid keeps callers that were not profiled safe. Classic always allows",
    choices: ["forbid", "allow"],
  },
  {
    name: "explicit_new",
    label: "Explicit new",
    usual: "unhinted",
    help: "Whether ThinLTO hints operator new called by name",
    isForMemProf: true,
    choices: ["unhinted", "hinted"],
  },
  {
    name: "max_growth",
    label: "Most growth",
    usual: UNSET,
    unset: "5%, or 256 kB if that is more",
    help: "Of the target’s code: bytes, or a percentage",
    isText: true,
  },
];

/**
 * Lists of functions. The form has no field for them, so a rerun keeps them.
 * @type {{ name: keyof Api.Options, usual: string }[]}
 */
const OVERRIDES = [
  { name: "cold_through", usual: UNSET },
  { name: "never_cold", usual: UNSET },
];

/** @param {Api.Job} job */
export const isRecording = (job) => Boolean(job.headline?.recording);

/**
 * A job's options, with the value that each `auto` came to where the job's row has it.
 * @param {Api.Job} job
 * @returns {Api.Options}
 */
export const settledOptions = ({ options, headline }) =>
  headline ? { ...options, cold_lifetime: headline.cold_lifetime, cold_density: headline.cold_density } : options;

/**
 * Only a target has code to grow, and a recording has no thresholds.
 * @param {Partial<Api.Options>} values
 * @param {boolean} ofRecording
 */
const optionsFor = (values, ofRecording) =>
  OPTIONS.filter(
    ({ name, isForMemProf }) => (name !== "max_growth" || values.target) && !(isForMemProf && ofRecording),
  );

/**
 * A job leaves some options out while they have their usual values.
 * @param {Api.Options} values
 * @param {{ name: keyof Api.Options, usual: string, unset?: string }} option
 */
const valueOf = (values, { name, usual, unset = usual }) => String(values[name] ?? unset);

/**
 * @param {Api.Options} values
 * @param {boolean} ofRecording
 */
export const listOptions = (values, ofRecording) =>
  [...optionsFor(values, ofRecording), ...OVERRIDES.filter(({ name }) => values[name])].map((option) => [
    option.name,
    valueOf(values, option),
  ]);

/**
 * The options in which two jobs differ.
 * @param {Api.Options} one
 * @param {Api.Options} other
 */
export function differences(one, other) {
  const all = [...OPTIONS, ...OVERRIDES];
  const pairs = all.map((option) => ({ name: option.name, from: valueOf(one, option), to: valueOf(other, option) }));
  return pairs.filter(({ from, to }) => from !== to);
}

/**
 * @param {Partial<Api.Options>} values
 * @param {boolean} ofRecording
 */
export const optionFields = (values, ofRecording) =>
  optionsFor(values, ofRecording).map(({ name, label, usual, unset = usual, help, step = "any", isText, choices }) => {
    const kind = isText ? { type: "text" } : { type: "number", min: 0, step };
    const options = choices?.map((choice) => h("option", { selected: choice === values[name] }, choice));
    const control = options
      ? h("select", { name }, options)
      : h("input", { name, ...kind, placeholder: unset, value: values[name] });
    return field(label, control, help);
  });

/**
 * An empty box stands for the usual value, while a rerun would keep an option that is left out.
 * @param {FormData} values
 * @returns {Query}
 */
export function readOptions(values) {
  const shown = OPTIONS.filter(({ name }) => values.has(name));
  const options = Object.fromEntries(shown.map(({ name, usual }) => [name, String(values.get(name)).trim() || usual]));
  return options.planner === "classic" ? { ...options, cold_originals: "allow" } : options;
}
