// A recording's contexts by how much they hold and how often they are touched, with the split between them.

import { result } from "../lib/api.js";
import { h, svg } from "../lib/dom.js";
import { count, percent, plural, rough, size } from "../lib/format.js";
import { go, jobLink } from "../lib/route.js";
import { choosable, logAxis, plot } from "../parts/chart.js";
import { contextRow, trail } from "../parts/context.js";
import { isCold } from "../parts/outcomes.js";
import { card, later, legendKey } from "../parts/widgets.js";

const MOST_DRAWN = 300;
const MOST_LISTED = 8;
/** Rarer touches are drawn as this. */
const LEAST_RATE = 0.001;

/** @param {Api.Context} context */
const rateOf = (context) => Math.max(LEAST_RATE, context.touches_per_page ?? 0);

/**
 * @param {Api.Job} job
 * @param {Api.Context[]} contexts Heaviest first, so that the small ones are drawn over them.
 * @param {number | null} split
 */
function chart(job, contexts, split) {
  const sizes = contexts.map(({ bytes }) => bytes);
  const rates = [...contexts.map(rateOf), split ?? 1, 1];
  const y = logAxis(Math.min(...rates), Math.max(...rates), (rate) => (rate <= LEAST_RATE ? `≤ ${rate}` : rough(rate)));
  return plot({
    title: "Across: bytes held. Up: touches for each page, in one interval. Click a context for its stack.",
    height: 260,
    x: logAxis(Math.min(...sizes), Math.max(...sizes), size),
    y,
    limit: split === null ? undefined : { y: split, label: "the split: cold up to here" },
    marks: ({ toX, toY, describe }) =>
      contexts.map((context) => {
        const place = { cx: toX(context.bytes), cy: toY(rateOf(context)), r: 5.5 };
        const dot = svg("circle", { ...place, class: isCold(context.outcome) ? "idle" : "busy" });
        const facts = `${size(context.bytes)}, ${rough(context.touches_per_page ?? 0)} touches for each page`;
        choosable(dot, () => go(jobLink(job, "contexts", { open: context.id })));
        return describe(dot, `${facts}: ${trail(context.stack).textContent}`);
      }),
  });
}

/**
 * @param {HeapVisit} visit
 * @param {Api.Recorded} recorded
 */
async function content(visit, { split_touches_per_page: limit = null }) {
  /** @type {Api.Page<Api.Context>} */
  const { items, total } = await result(visit, "contexts", { limit: MOST_DRAWN });
  const drawn = items.filter(({ bytes }) => bytes > 0);
  const split = limit === null ? null : Math.max(LEAST_RATE, limit);
  const strays = drawn.filter((context) => isCold(context.outcome) !== rateOf(context) <= (split ?? 0));
  const bytes = drawn.reduce((sum, context) => sum + context.bytes, 0);
  const notes = [
    "A context with few samples is charged the touches that they may have missed.",
    split === null && "No split would leave fewer pages touched.",
    strays.length > 0 &&
      `${plural(strays.length, "context")} did not follow the split: new blocks and large ones in use are never cold, ` +
        "and realloc or an override can decide.",
    drawn.length < total &&
      `Drawn: the heaviest ${count(drawn.length)} of ${count(total)}, with ${percent(bytes, visit.report.upload.bytes)} of the bytes.`,
  ];
  return [
    drawn.length > 0 && chart(visit.job, drawn, split),
    h("p", "footnote", notes.filter(Boolean).join(" ")),
    h(
      "div",
      "heaviest",
      drawn.slice(0, MOST_LISTED).map((context) => contextRow(visit.job, context)),
    ),
  ];
}

/**
 * @param {HeapVisit} visit
 * @param {Api.Recorded} recorded
 */
export function splitCard(visit, recorded) {
  const aside = [
    legendKey("var(--cold)", "Cold"),
    legendKey("var(--warm)", "Not cold"),
    h("a", { href: jobLink(visit.job, "icicle", { width: "idle_bytes" }) }, "Idle bytes as an icicle"),
    h("a", { href: jobLink(visit.job, "contexts") }, "All contexts"),
  ];
  return card(
    "What is held, and how often it is touched",
    aside,
    later("Finding the contexts…", content(visit, recorded)),
  );
}
