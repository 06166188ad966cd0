// The form for a job's options and labels, and the dialog that reruns a job with others.

import { apiUrl, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go, jobLink } from "../lib/route.js";
import { field, openDialog } from "./dialog.js";

/** @type {{ name: keyof Api.Options, label: string, usual: string, help: string, step?: string, auto?: boolean, choices?: string[] }[]} */
export const OPTIONS = [
  {
    name: "cold_lifetime",
    label: "Cold lifetime",
    usual: "200",
    help: "Cold memory lives at least this many seconds",
    auto: true,
  },
  {
    name: "cold_density",
    label: "Cold density",
    usual: "0.05",
    help: "and has fewer accesses per byte per second. Either can be auto",
    auto: true,
  },
  {
    name: "planner",
    label: "Planner",
    usual: "partition",
    help: "Classic is LLVM’s algorithm",
    choices: ["partition", "classic"],
  },
  { name: "max_clones", label: "Most clones", usual: "no limit", help: "For the partition planner", step: "1" },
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
];

/** @param {Api.Job} job */
export const labelsOf = (job) => Object.entries(job.labels).map((pair) => pair.join("="));

/**
 * @param {Partial<Api.Options>} values
 * @param {string[]} labels
 */
export function optionFields(values, labels) {
  const fields = OPTIONS.map(({ name, label, usual, help, step = "any", auto, choices }) => {
    const kind = auto ? { type: "text" } : { type: "number", min: 0, step };
    const control = choices
      ? h(
          "select",
          { name },
          choices.map((choice) => h("option", { selected: choice === values[name] }, choice)),
        )
      : h("input", { name, ...kind, placeholder: usual, value: values[name] });
    return field(label, control, help);
  });
  const text = h(
    "textarea",
    { name: "label", rows: 2, placeholder: "branch=main", spellcheck: "false" },
    labels.join("\n"),
  );
  return h("div", "fields", fields, field("Labels", text, "One key=value on each line"));
}

/**
 * @param {FormData} values
 * @returns {Query}
 */
export const readOptions = (values) => ({
  ...Object.fromEntries(OPTIONS.map(({ name }) => [name, String(values.get(name))])),
  label: String(values.get("label"))
    .split("\n")
    .map((line) => line.trim()),
});

/**
 * @param {Api.Job} job
 * @param {Partial<Api.Options>} changes
 */
export function openRerun(job, changes = {}) {
  const about = h(
    "p",
    "muted",
    "Makes a new job from the same files. It keeps this job’s labels, with any that you add or change.",
  );
  openDialog("Rerun with other options", [about, optionFields({ ...job.options, ...changes }, labelsOf(job))], {
    text: "Rerun",
    async run(values) {
      // The route keeps an option that is left out, but an empty box shows the usual value.
      const usual = OPTIONS.filter(({ name }) => !values.get(name)).map(({ name, usual }) => [
        name,
        name === "max_clones" ? "none" : usual,
      ]);
      const query = { ...readOptions(values), ...Object.fromEntries(usual) };
      go(jobLink(await (await request("POST", apiUrl(`jobs/${job.id}/rerun`, query))).json()));
    },
  });
}
