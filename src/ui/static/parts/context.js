// A context as a row, which opens to its reason, its remedy and its stack.

import { h } from "../lib/dom.js";
import { count, plural, rough, sentence, size, unqualified } from "../lib/format.js";
import { currentRoute, jobLink, remember } from "../lib/route.js";
import { outcomeTag } from "./outcomes.js";

/** @import { Child } from "../lib/dom.js" */

const MOST_CALLERS = 10;
const LONGEST_NAME = 32;

/** @param {Api.Frame} frame */
const frameName = (frame) => unqualified(frame.short_name, LONGEST_NAME) || frame.position;

/**
 * The innermost frames, less repeats, the nameless and the standard library's, which seldom tell two contexts apart.
 * @param {Api.Frame[]} stack
 */
export function trail(stack) {
  const named = stack.filter((frame) => frame.short_name);
  const outsideStd = named.filter((frame) => !/^(std|__gnu_cxx)::/.test(frame.short_name));
  const telling = [outsideStd, named].find((frames) => frames.length > 0) ?? stack;
  const [first, ...callers] = [...new Set(telling.map(frameName))].slice(0, MOST_CALLERS);
  return h("code", "trail", h("b", {}, first ?? "no stack"), callers.map((name) => ` ← ${name}`).join(""));
}

/** @param {Api.Context} context */
function stackList({ stack, frames }) {
  const line = (/** @type {Api.Frame} */ frame) =>
    h(
      "li",
      { class: frame.inlined && "inlined" },
      h("span", { title: frame.function }, frame.short_name || "unknown"),
      h("span", { class: "position", title: frame.file }, frame.inlined && "inlined · ", frame.position),
    );
  const rest = frames > stack.length && h("li", "inlined", `and ${plural(frames - stack.length, "more frame")}`);
  return h("ol", { class: "stack", tabindex: 0, "aria-label": "Stack, allocation first" }, stack.map(line), rest);
}

/**
 * @param {{ id: string }} job
 * @param {Api.Context} context
 */
function detail(job, context) {
  const { id, allocation, allocations, lifetime, density, touched_bytes: touched } = context;
  const facts = [
    `${count(context.bytes)} bytes`,
    allocations !== null && plural(allocations, "allocation"),
    lifetime !== null && `lives ${rough(lifetime)} s on average`,
    density !== null && `${rough(density)} accesses per byte per second`,
    touched !== undefined && `would touch about ${size(touched)} in a heap to itself`,
  ];
  const links = [
    context.planned &&
      h("a", { class: "button", href: jobLink(job, "graph", { allocation, context: id }) }, "Show in the graph"),
    h("a", { class: "button", href: jobLink(job, "contexts", { allocation }) }, "Contexts of this allocation"),
  ];
  const why = [h("p", {}, sentence(context.reason)), context.remedy && h("p", "remedy", sentence(context.remedy))];
  const about = h("div", "about", why, h("p", "muted", facts.filter(Boolean).join(" · ")), h("div", "row", links));
  return h("div", "detail", about, stackList(context));
}

/**
 * The stack is built when the row is first opened, since a page of them has thousands of frames.
 * @param {{ id: string }} job
 * @param {Api.Context} context
 * @param {Child} amount
 * @param {Child} tag
 */
export function contextRow(job, context, amount = size(context.bytes), tag = outcomeTag(context.outcome)) {
  const id = String(context.id);
  const openRows = () => currentRoute().query.getAll("open");
  const summary = h("summary", {}, h("span", "amount", amount), h("span", "tag", tag), trail(context.stack));
  const isOpen = openRows().includes(id);
  const attributes = { class: "context", open: isOpen, "data-reveal": isOpen };
  const row = h("details", attributes, summary, isOpen && detail(job, context));
  row.ontoggle = () => {
    if (row.open && row.childElementCount === 1) row.append(detail(job, context));
    const others = openRows().filter((other) => other !== id);
    if (row.isConnected && row.open !== openRows().includes(id))
      remember({ open: row.open ? [id, ...others] : others });
  };
  return row;
}
