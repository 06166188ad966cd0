// Will this help me? What a recorded program holds and touches, and what it would after the plan.

import { h } from "../lib/dom.js";
import { percent, rough, sentence, size } from "../lib/format.js";
import { meter, stat } from "../parts/widgets.js";

/** @param {Api.Recorded} recorded */
export function answerCard(recorded) {
  const { touched_bytes: touched, predicted_touched_bytes: predicted, small_gain_reason: reason } = recorded;
  const error = (/** @type {number} */ bytes) => `estimated, ± ${size(bytes)}`;
  const headline = h("h2", {}, "About ", h("b", {}, percent(predicted, touched)), " as much memory would be touched");
  const stats = [
    stat("Held", size(recorded.held_bytes), error(recorded.held_error_bytes)),
    stat("Touched now", size(touched), `in ${rough(recorded.interval_seconds)} s, by the kernel’s count`),
    stat("Touched after the plan", size(predicted), error(recorded.predicted_error_bytes)),
    stat("Could be spilled", size(recorded.spillable_bytes), "estimated"),
  ];
  const whole = Math.max(recorded.resident_bytes, touched, predicted);
  const bar = (/** @type {string} */ title, /** @type {number} */ busy) => [
    h("span", "muted", title),
    meter(whole, [
      [busy, "var(--warm)"],
      [whole - busy, "var(--cold)"],
    ]),
    h("span", "number", `${size(busy)} busy, ${size(whole - busy)} idle`),
  ];
  return h(
    "section",
    "card recorded",
    h("div", "answer", headline, h("div", "stats", stats)),
    h("div", "before-after", bar("Now", touched), bar("After", predicted)),
    reason && h("p", { class: "footnote", role: "note" }, sentence(`the gain is small, because ${reason}`)),
  );
}
