// Small pieces that several views share.

import { ApiError } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { sentence, share } from "../lib/format.js";
import { go, here } from "../lib/route.js";

/** @import { Attributes, Child } from "../lib/dom.js" */

/**
 * @param {Child} title
 * @param {Child} aside
 * @param {...Child} body
 */
export const card = (title, aside, ...body) =>
  h("section", "card", h("header", {}, h("h2", {}, title), h("div", "aside", aside)), ...body);

/** @param {...Child} text */
export const empty = (...text) => h("p", "empty", ...text);

/**
 * @param {Child} text
 * @param {() => unknown} action
 * @param {Attributes} attributes
 */
export const button = (text, action, attributes = {}) =>
  h("button", { type: "button", onclick: () => void action(), ...attributes }, text);

/**
 * @param {string} label
 * @param {Child} value
 * @param {Child} [note]
 */
export const stat = (label, value, note) =>
  h("div", "stat", h("div", "label", label), h("div", "value", value), h("div", "note", note));

/**
 * A heading that begins with `>` is that of a column of numbers.
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const align = headings.map((heading) => ({ class: heading.startsWith(">") && "number" }));
  const titles = headings.map((heading) => heading.replace(/^>/, ""));
  const head = h(
    "tr",
    {},
    titles.map((title, column) => h("th", align[column], title)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell, column) => h("td", { ...align[column], "data-title": titles[column] }, cell)),
    ),
  );
  return h("div", "scroll", h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/**
 * A thin bar of coloured parts.
 * @param {number} whole
 * @param {[amount: number, colour: string][]} parts
 */
export const meter = (whole, parts) =>
  h(
    "span",
    "meter",
    parts.map(([amount, background]) => h("i", { style: { width: `${100 * share(amount, whole)}%`, background } })),
  );

/** @param {string} background */
export const swatch = (background) => h("i", { class: "swatch", style: { background } });

/**
 * @param {string} colour
 * @param {string} text
 */
export const legendKey = (colour, text) => h("span", "outcome", swatch(colour), text);

/**
 * Links, of which one is the present choice, that set one parameter.
 * @param {string} name
 * @param {string} present
 * @param {[value: string, text: Child][]} choices
 * @param {Query} alsoSet
 */
export function choice(name, present, choices, alsoSet = {}) {
  const option = (/** @type {[string, Child]} */ [value, text]) =>
    button(text, () => go(here({ ...alsoSet, [name]: value })), {
      id: `${name}-${value}`,
      "aria-pressed": String(value === present),
    });
  return h("div", { class: "choice", role: "group", "aria-label": name }, choices.map(option));
}

/**
 * A menu that sets one parameter.
 * @param {string} name
 * @param {string} label
 * @param {string} present
 * @param {[value: string, text: string][]} choices
 */
export function select(name, label, present, choices) {
  const options = choices.map(([value, text]) => h("option", { value, selected: value === present }, text));
  const menu = h("select", { id: name, "aria-label": label }, options);
  menu.onchange = () => go(here({ [name]: menu.value, cursor: null, open: null }));
  return menu;
}

/**
 * A filter that is in force; a click takes it away.
 * @param {string} text
 * @param {Query} without
 */
export const filterChip = (text, without) =>
  button([h("span", {}, text), "×"], () => go(here({ cursor: null, open: null, ...without })), {
    class: "chip active",
    title: "Remove this filter",
  });

/**
 * The box that `/` goes to.
 * @param {string} placeholder
 * @param {string | null} value
 */
export const searchBox = (placeholder, value) =>
  h("input", {
    type: "search",
    id: "search",
    placeholder,
    "aria-label": placeholder,
    value,
    "data-key": "/",
    spellcheck: "false",
  });

/**
 * @param {boolean} hasEarlier
 * @param {string | null} next
 */
export const pager = (hasEarlier, next) =>
  (next !== null || hasEarlier) &&
  h(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    hasEarlier && h("a", { class: "button", href: here({ cursor: null, open: null }) }, "First page"),
    next !== null && h("a", { class: "button", href: here({ cursor: next, open: null }) }, "Next page"),
  );

/**
 * @param {"warning" | "error"} level
 * @param {string} message
 * @param {string} remedy
 * @param {string} place
 */
const notice = (level, message, remedy, place = "") =>
  h(
    "div",
    { class: `notice ${level}`, role: level === "error" ? "alert" : "note" },
    place && h("code", {}, place),
    h("p", {}, sentence(message)),
    h("p", "remedy", sentence(remedy)),
  );

/** @param {Api.Warning[]} list */
export const warnings = (list) => list.map((warning) => notice("warning", warning.message, warning.remedy));

/** @param {Api.Fault} fault */
export const faultNotice = ({ cause, remedy, file, position }) =>
  notice("error", cause, remedy, [file, position].filter(Boolean).join(", "));

/**
 * Anything but the API's refusals and the user's moving on is a bug of ours, and is logged as one.
 * @param {unknown} error
 */
export function errorNotice(error) {
  if (error instanceof ApiError) return faultNotice(error.fault);
  if (error instanceof DOMException && error.name === "AbortError") return null;
  console.error(error);
  return notice("error", `the dashboard failed: ${error}`, "reload the page");
}

/** @type {Set<Promise<void>>} */
const unfilled = new Set();

/** Waits for everything that `later` holds a place for. */
export async function allFilled() {
  while (unfilled.size > 0) await Promise.all(unfilled);
}

/**
 * Holds the place of something slow, so that the rest of a view is shown at once.
 * @param {string} waiting
 * @param {Promise<Child>} content
 */
export function later(waiting, content) {
  const slot = h("div", { "aria-busy": "true" }, h("p", "empty waiting", waiting));
  const filled = content.catch(errorNotice).then((ready) => {
    unfilled.delete(filled);
    fill(slot, ready);
    slot.removeAttribute("aria-busy");
  });
  unfilled.add(filled);
  return slot;
}
