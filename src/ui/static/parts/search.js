// The search for a function of the whole program, with suggestions.

import { result } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, plural, size } from "../lib/format.js";
import { errorNotice, searchBox } from "./widgets.js";

const SUGGESTED = 10;
/** After a key, in milliseconds. */
const PAUSE = 120;

/** @param {Api.AnyFunction} found */
function weightOf(found) {
  if ("bytes" in found) return found.contexts > 0 ? size(found.bytes) : "no context";
  return plural(found.contexts_before, "context");
}

/** @param {Api.AnyFunction} found */
const hasContexts = (found) => ("bytes" in found ? found.contexts : found.contexts_before) > 0;

/**
 * Those that the text names come first, but not before one that there is something to show of.
 * @param {Api.Found<Api.AnyFunction>} found
 */
function ranked({ exact, items }) {
  const all = [...exact, ...items.filter((item) => !exact.some((meant) => meant.guid === item.guid))];
  return [...all.filter(hasContexts), ...all.filter((found) => !hasContexts(found))];
}

/**
 * @param {Api.Job} job
 * @param {number} unnamed
 */
function whyNothingIsFound(job, unnamed) {
  if (unnamed === 0) return "No function has that in its name.";
  const source =
    job.kind === "heap"
      ? "Rerun the job with the profiled executable, or its debug file, to add their names."
      : "Only a decisions file that calls them by name adds names.";
  return `Nothing is found, but this job knows ${plural(unnamed, "function")} only by GUID. ${source}`;
}

export class FunctionSearch {
  /** @type {Api.AnyFunction[]} */
  suggested = [];
  /** The place of the suggestion that the arrow keys have reached, or -1. */
  active = -1;
  asking = new AbortController();
  /**
   * A view may show a match that it has drawn already, and says whether it did.
   * @type {(exact: Api.AnyFunction[]) => boolean}
   */
  showDrawn = () => false;

  /**
   * @param {JobVisit} visit
   * @param {(found: Api.AnyFunction) => void} choose
   */
  constructor(visit, choose) {
    this.visit = visit;
    this.choose = choose;
    this.input = searchBox("Search functions", visit.query.get("search"));
    this.list = h("div", { id: "suggestions", class: "suggestions", role: "listbox", "aria-label": "Functions" });
    this.element = h("div", "search", this.input, this.list);
    this.input.autocomplete = "off";
    this.input.setAttribute("aria-controls", this.list.id);
    this.input.addEventListener("input", () => this.ask(PAUSE, (found) => this.suggest(found)));
    this.input.onkeydown = (event) => this.press(event);
    this.input.onblur = () => this.close();
    // A click must not take the focus, which would close the list under it.
    this.list.onmousedown = (event) => event.preventDefault();
  }

  get text() {
    return this.input.value.trim();
  }

  close() {
    this.asking.abort();
    this.suggested = [];
    this.moveTo(-1);
    fill(this.list);
    this.list.removeAttribute("aria-busy");
  }

  /**
   * @param {number} pause
   * @param {(found: Api.Found<Api.AnyFunction>) => void} use
   */
  async ask(pause, use) {
    if (this.text === "") return this.close();
    this.asking.abort();
    this.asking = new AbortController();
    this.moveTo(-1);
    const signal = AbortSignal.any([this.asking.signal, this.visit.signal]);
    this.list.ariaBusy = "true";
    await new Promise((resolve) => setTimeout(resolve, pause));
    try {
      use(await result({ ...this.visit, signal }, "functions", { search: this.text, limit: SUGGESTED }));
    } catch (error) {
      if (signal.aborted) return;
      fill(this.list, errorNotice(error));
    }
    this.list.removeAttribute("aria-busy");
  }

  /** @param {Api.Found<Api.AnyFunction>} found */
  suggest(found) {
    const { total, unnamed } = found;
    this.suggested = ranked(found);
    const option = (/** @type {Api.AnyFunction} */ found, /** @type {number} */ place) =>
      h(
        "div",
        { id: `suggestion-${place}`, role: "option", title: found.function, onclick: () => this.take(found) },
        h("code", "trail", h("b", {}, found.short_name)),
        h("span", "muted", weightOf(found)),
        found.function !== found.short_name && h("small", "trail", found.function),
      );
    const unlisted = total - this.suggested.length;
    const note =
      total === 0 ? whyNothingIsFound(this.visit.job, unnamed) : unlisted > 0 && `${count(unlisted)} lighter ones`;
    fill(this.list, this.suggested.map(option), note && h("p", "muted", note));
  }

  /** @param {Api.AnyFunction} found */
  take(found) {
    this.close();
    // So that the keys work again.
    this.input.blur();
    this.choose(found);
  }

  /** @param {number} place */
  moveTo(place) {
    this.active = place;
    this.list.querySelectorAll("[role=option]").forEach((option, own) => (option.ariaSelected = String(own === place)));
    this.input.setAttribute("aria-activedescendant", place < 0 ? "" : `suggestion-${place}`);
    this.list.children[place]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const active = this.suggested[this.active];
    if (step) this.moveTo(Math.max(-1, Math.min(this.suggested.length - 1, this.active + step)));
    else if (event.key === "Escape" && this.list.hasChildNodes()) this.close();
    else if (event.key !== "Enter") return;
    else if (active) this.take(active);
    else void this.ask(0, (found) => this.enter(found));
    event.preventDefault();
  }

  /** @param {Api.Found<Api.AnyFunction>} found */
  enter(found) {
    const [best] = ranked(found);
    if (this.showDrawn(found.exact.filter(hasContexts))) this.close();
    else if (best) this.take(best);
    else this.suggest(found);
  }
}
