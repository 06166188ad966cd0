// A function's counters: the first few in a line, which opens to all of them.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { currentRoute, remember } from "../lib/route.js";
import { button } from "../parts/widgets.js";

/** @import { Origins } from "./origins.js" */

const IN_A_LINE = 12;
const AT_A_TIME = 1000;

/**
 * A function can have a million counters, so they are added as the user asks for them.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item, place: number) => HTMLElement} row
 */
function growingList(items, row) {
  const list = h("ul");
  const more = button("Show more", () => grow(), { class: "link" });
  const grow = () => {
    const start = list.childElementCount;
    list.append(...items.slice(start, start + AT_A_TIME).map((item, offset) => row(item, start + offset)));
    more.hidden = list.childElementCount === items.length;
  };
  grow();
  return [list, more];
}

/**
 * @param {string} key What the URL calls this list while it is open.
 * @param {string[]} counters
 * @param {{ guid: string, origins: Origins, own: number }} [decided] `own` counters are older than the decisions.
 */
export function counterList(key, counters, decided) {
  const own = decided?.own ?? counters.length;
  const brief = (/** @type {string} */ value, /** @type {number} */ index) => [
    index > 0 && ", ",
    index < own ? value : h("ins", { title: decided?.origins.trace(decided.guid, "counter", index) }, value),
  ];
  const notes = [
    counters.length > IN_A_LINE && `… ${count(counters.length)} in all`,
    counters.length > own && `${count(counters.length - own)} new`,
  ];
  const line = h("code", {}, counters.slice(0, IN_A_LINE).map(brief));
  const details = h(
    "details",
    "counters",
    h("summary", {}, line, " ", h("small", {}, notes.filter(Boolean).join(", "))),
  );
  /** @type {(noun: "counter" | "call site", index: number, value?: string) => HTMLElement} */
  const row = (noun, index, value) => {
    const origin = decided?.origins.trace(decided.guid, noun, index);
    const source = origin && h("span", "origin", ` ← ${origin}`);
    return h(
      "li",
      {},
      h("span", "muted", `${noun} ${index}${value ? ": " : ""}`),
      value && h("code", {}, value),
      source,
    );
  };
  const openKeys = () => currentRoute().query.getAll("counters");
  const addRows = () => {
    if (details.childElementCount > 1) return;
    const callsites = decided?.origins.newCallsites(decided.guid) ?? [];
    const ofCounters = growingList(counters, (value, index) => row("counter", index, value));
    const ofCallsites = growingList(callsites, (index) => row("call site", index));
    details.append(h("div", {}, ofCounters, ofCallsites));
  };
  details.open = openKeys().includes(key);
  if (details.open) addRows();
  details.ontoggle = () => {
    addRows();
    const others = openKeys().filter((other) => other !== key);
    if (details.isConnected && details.open !== openKeys().includes(key))
      remember({ counters: details.open ? [...others, key] : others });
  };
  return details;
}
