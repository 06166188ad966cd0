// What changed from another job, the base, to this one.

import { basePicker } from "../compare/picker.js";
import { get } from "../lib/api.js";
import { fill, h, keepingFocus } from "../lib/dom.js";
import { count, percent, plural, signed, size } from "../lib/format.js";
import { jobName, shortId } from "../lib/names.js";
import { jobLink, remember } from "../lib/route.js";
import { overCeilingNote } from "../parts/ceiling.js";
import { contextRow } from "../parts/context.js";
import { labelChips } from "../parts/labels.js";
import { differences } from "../parts/options.js";
import { button, empty, later, meter, stat, table } from "../parts/widgets.js";

/** @import { Child } from "../lib/dom.js" */

/** The base's plan holds if it loses, and wrongly hints, no more than this share of what a new plan hints. */
const TOLERANCE = 0.05;
const ROWS = 25;

/** @type {[Api.ContextChanges | Api.CloneChanges, string][]} */
const LISTS = [
  ["changed_type", "Changed type"],
  ["appeared", "Appeared"],
  ["vanished", "Vanished"],
  ["grew", "Grew"],
  ["shrank", "Shrank"],
  ["clones_gained", "Clones gained"],
  ["clones_lost", "Clones lost"],
];

/** @param {Api.Diff} diff */
function verdict({ before, after, replayed, overlap }) {
  const { hinted_bytes: kept, wrongly_cold_bytes: wrong, ceiling_bytes: ceiling } = replayed;
  const [fresh, freshWrong] = [after.hinted_bytes, after.wrongly_cold_bytes];
  let answer =
    wrong > freshWrong ? `still holds, but for ${size(wrong - freshWrong)} that it hints wrongly` : "still holds";
  if (fresh - kept > TOLERANCE * fresh) answer = `misses ${size(fresh - kept)} that a new plan hints`;
  if (!overlap.related)
    answer = `is for another program: it knows ${percent(overlap.known_bytes, overlap.bytes)} of these bytes`;
  if (wrong - freshWrong > TOLERANCE * fresh) answer = `hints ${size(wrong)} of hot memory cold`;
  const change = (
    /** @type {string} */ label,
    /** @type {keyof Api.Totals} */ key,
    /** @type {(value: number) => string} */ format,
  ) =>
    stat(
      label,
      format(after[key]),
      before[key] === after[key]
        ? "no change"
        : `${signed(after[key] - before[key], format)} from ${format(before[key])}`,
    );
  const stats = [
    change("All bytes", "bytes", size),
    change("Cold", "cold_bytes", size),
    change("Hinted", "hinted_bytes", size),
    change("Clones", "function_clones", count),
  ];
  const row = (/** @type {string} */ title, /** @type {number} */ hinted, /** @type {number} */ wronglyCold) => [
    title,
    h("span", "gain long", meter(ceiling, [[hinted, "var(--cold)"]]), h("b", {}, percent(hinted, ceiling))),
    size(hinted),
    h("span", { class: wronglyCold > 0 && "bad" }, size(wronglyCold)),
  ];
  return h(
    "section",
    "card",
    h("div", "answer", h("h2", {}, `The base’s plan ${answer}`), h("div", "stats", stats)),
    h(
      "div",
      "replayed stacking",
      table(
        ["Replayed on this job’s profile", "Of the ceiling", ">Hinted", ">Wrongly cold"],
        [row("The base’s plan", kept, wrong), row("This job’s plan", fresh, freshWrong)],
      ),
    ),
    overCeilingNote([kept, fresh].map((hinted) => ({ hinted_bytes: hinted, ceiling_bytes: ceiling }))),
  );
}

/**
 * @param {Api.Job} base
 * @param {Api.Job} job
 * @param {Api.ContextChanges} list
 * @param {Api.Change} change
 */
function changeRow(base, job, list, { before, after, noise, context }) {
  const growth = (after?.bytes ?? 0) - (before?.bytes ?? 0);
  if (!before || !after || before.type === after.type)
    return contextRow(after ? job : base, context, signed(growth, size));
  const mark = noise && h("span", { class: "chip", title: "In both jobs it sits within 25% of a threshold" }, "noise");
  return contextRow(
    job,
    context,
    list === "changed_type" ? size(Math.max(before.bytes, after.bytes)) : signed(growth, size),
    [`${before.type} → ${after.type} `, mark],
  );
}

/**
 * @param {Api.Job} base
 * @param {JobVisit} visit
 * @param {Api.Diff} diff
 */
function changes(base, { job, query }, diff) {
  const section = h("section", "card");
  const show = (/** @type {(typeof LISTS)[number][0]} */ shown) => {
    const tabs = LISTS.map(([name, title]) => {
      const { total, amount } = diff[name];
      const note = name.startsWith("clones") ? `in ${plural(total, "function")}` : size(amount);
      const open = () => {
        remember({ list: name, open: null });
        keepingFocus(() => show(name));
      };
      return button(stat(title, count(name.startsWith("clones") ? amount : total), note), open, {
        id: name,
        "aria-pressed": String(name === shown),
      });
    });
    const { total, items } = diff[shown];
    const clone = (/** @type {Api.CloneChange} */ change) => [
      h("code", { class: "trail", title: change.function }, change.short_name),
      count(change.before),
      count(change.after),
    ];
    /** @type {Child} */
    const rows =
      shown === "clones_gained" || shown === "clones_lost"
        ? table(["Function", ">Clones in the base", ">Clones here"], diff[shown].items.map(clone))
        : diff[shown].items.map((change) => changeRow(base, job, shown, change));
    const rest = total > items.length && empty(`These are the heaviest ${items.length} of ${count(total)}.`);
    fill(section, h("div", "lists", tabs), total > 0 ? rows : empty("None."), rest);
  };
  const names = LISTS.map(([name]) => name);
  show(
    names.find((name) => name === query.get("list")) ?? names.find((name) => diff[name].total > 0) ?? "changed_type",
  );
  return section;
}

/** @param {HeapVisit} visit */
export async function diffView(visit) {
  const { job, query, report, signal } = visit;
  if (!query.get("base")) return basePicker(visit);
  /** @type {Api.Job} */
  const base = await get(`jobs/${encodeURIComponent(query.get("base") ?? "")}`, {}, signal);
  /** @type {Api.Report} */
  const baseReport = await get(`jobs/${base.id}/report`, {}, signal);
  /** @type {Promise<Api.Diff>} */
  const diff = get(`jobs/${base.id}/diff/${job.id}`, { limit: ROWS }, signal);
  // A report has the value that each `auto` came to.
  const differing = base.kind === "heap" ? differences(baseReport.options, report.options) : [];
  const toolbar = h(
    "div",
    "toolbar",
    h("span", "muted", "Base"),
    h("a", { href: jobLink(base) }, h("b", {}, jobName(base)), ` ${shortId(base)}`),
    labelChips(base),
    h("span", "muted", differing.map(({ name, from, to }) => `${name} ${from} → ${to}`).join(" · ")),
    h("span", "spacer"),
    h("a", { class: "button", href: jobLink(base, "diff", { base: job.id }) }, "Swap"),
    h("a", { class: "button", href: jobLink(job, "diff") }, "Another base"),
  );
  return [
    toolbar,
    later(
      "Comparing…",
      diff.then((found) => [verdict(found), changes(base, visit, found)]),
    ),
  ];
}
