// A job's labels: as chips, and as text to edit.

import { ApiError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { jobLink, withQuery } from "../lib/route.js";
import { field } from "./dialog.js";

/** @param {{ labels: Record<string, string> }} job */
export const labelsOf = (job) => Object.entries(job.labels).map((pair) => pair.join("="));

/**
 * The key and the value, without the spaces round them.
 * @param {string} text
 * @returns {[string, string]}
 */
export function parseLabel(text) {
  const [key = "", ...value] = text.split("=");
  return [key.trim(), value.join("=").trim()];
}

/** @param {string[]} labels */
export function labelField(labels) {
  const attributes = { name: "label", rows: 2, placeholder: "branch=main", spellcheck: "false" };
  return field("Labels", h("textarea", attributes, labels.join("\n")), "One key=value on each line");
}

/** @param {FormData} values */
export function readLabels(values) {
  const lines = String(values.get("label")).split("\n");
  /** @type {Map<string, string>} */
  const labels = new Map();
  for (const line of lines.filter((line) => line.trim() !== "")) {
    const [key, value] = parseLabel(line);
    const refusal = (/** @type {string} */ cause) =>
      new ApiError({ code: "invalid_label", cause, remedy: "write one on each line, such as branch=main" });
    if (key === "" || !line.includes("=")) throw refusal(`the label “${line.trim()}” is not key=value`);
    if ((labels.get(key) ?? value) !== value) throw refusal(`the label “${key}” has two values`);
    labels.set(key, value);
  }
  return Object.fromEntries(labels);
}

/**
 * Each label leads to the jobs that have it, and those in `filters` too.
 * @param {{ id?: string, labels: Record<string, string> }} job
 * @param {{ filters?: string[], most?: number }} settings
 */
export function labelChips(job, { filters = [], most = Infinity } = {}) {
  const chip = (/** @type {string} */ label) =>
    h(
      "a",
      { class: "chip", title: label, href: withQuery("#/", { label: [...new Set([...filters, label])] }) },
      h("span", {}, label),
    );
  const labels = labelsOf(job);
  const others = labels.slice(most);
  const more = h(
    "a",
    { class: "chip", title: others.join("\n"), href: job.id && jobLink({ id: job.id }) },
    `+${others.length}`,
  );
  return h("span", "chips", labels.slice(0, most).map(chip), others.length > 0 && more);
}
