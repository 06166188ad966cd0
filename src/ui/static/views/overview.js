// The answer: what became of the cold bytes, and what to change.

import { result } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, percent, plural, sentence, size } from "../lib/format.js";
import { jobLink } from "../lib/route.js";
import { overCeilingNote } from "../parts/ceiling.js";
import { contextRow } from "../parts/context.js";
import { isRecording, listOptions } from "../parts/options.js";
import { outcomeColour, outcomeTag, outcomeTitle } from "../parts/outcomes.js";
import { openRerun } from "../parts/upload.js";
import { button, card, empty, later, meter, stat, table, warnings } from "../parts/widgets.js";
import { answerCard } from "../recording/answer.js";
import { coldHeapCard } from "../recording/cold-heap.js";
import { splitCard } from "../recording/split.js";
import { timelineCard } from "../recording/timeline.js";

/** @import { Child } from "../lib/dom.js" */

const MISSES = 8;
/** The classic planner keeps to none. */
const NO_BUDGETS = { max_clones: null, max_growth: undefined, cold_originals: undefined };

/**
 * What the headline leaves out, or cannot know.
 * @param {Api.Job} job
 * @param {Api.Report["ledger"]} ledger
 */
function footnotes(job, { runtime_bytes: runtime = 0, missed_bytes: missed, is_upper_bound: isUpperBound }) {
  const contexts = h("a", { href: jobLink(job, "contexts", { outcome: "runtime" }) }, `${size(runtime)} more`);
  const own = " is cold, but a library keeps it for itself, as libstdc++ does its reserve for exceptions. ";
  const bound =
    "The hinted bytes are an upper bound. " +
    "Clang refuses some hints, and only whole objects or a link show which ones a build gets.";
  const beyond =
    "A link also follows calls through pointers, and has the target’s debug info. " +
    "The prediction above counts on that, and this ledger does not.";
  return [
    runtime > 0 && h("p", "footnote", contexts, own, "It counts neither as cold nor as missed."),
    isUpperBound && (isRecording(job) ? missed > 0 && h("p", "footnote", beyond) : h("p", "footnote", bound)),
  ];
}

/** @param {Api.Alive} alive */
function aliveStat({ bytes, hinted_bytes: hinted, bounds }) {
  const amount = (/** @type {number} */ estimate, /** @type {[number, number] | undefined} */ range) => {
    if (!range) return `about ${size(estimate)}`;
    const [least, most] = range;
    if (least >= 0.95 * most) return size(estimate);
    return least === 0 ? `at most ${size(most)}` : `${size(least)} to ${size(most)}`;
  };
  return stat(
    "Hinted and alive",
    amount(hinted, bounds?.hinted_bytes),
    `of ${amount(bytes, bounds?.bytes)}, on average`,
  );
}

/**
 * @param {Api.Job} job
 * @param {Api.Report} report
 */
function ledgerCard(job, { ledger, score, upload, alive, recording, code_growth: growth }) {
  const { cold_bytes: cold, missed_bytes: missed } = ledger;
  if (cold === 0) {
    const sweep = h("a", { href: jobLink(job, "sweep") }, "See what other thresholds would find");
    return h(
      "section",
      "card welcome",
      h("h2", {}, `None of the ${size(upload.bytes)} is cold${recording ? "" : " at these thresholds"}`),
      !recording && sweep,
      footnotes(job, { ...ledger, is_upper_bound: false }),
    );
  }
  // Only what is lost has a remedy. What is won comes first, and then the largest loss.
  const lines = [
    ...ledger.outcomes.filter((line) => !line.remedy),
    ...ledger.outcomes.filter((line) => line.remedy).sort((a, b) => b.bytes - a.bytes),
  ];
  const contexts = (/** @type {Api.LedgerLine} */ { outcome }) => jobLink(job, "contexts", { outcome });
  const segment = (/** @type {Api.LedgerLine} */ line) => {
    const title = `${outcomeTitle(line.outcome)}: ${size(line.bytes)}, ${percent(line.bytes, cold)}`;
    const style = { "flex-grow": String((1000 * line.bytes) / cold), background: outcomeColour(line.outcome) };
    return h("a", { href: contexts(line), title, "aria-label": title, tabindex: -1, style });
  };
  const planned = `${percent(score.hinted_bytes, score.cold_bytes)} of the ${size(score.cold_bytes)} that needs a plan.`;
  const row = (/** @type {Api.LedgerLine} */ line) => [
    h("a", { href: contexts(line), class: "plain" }, outcomeTag(line.outcome)),
    h("b", {}, size(line.bytes)),
    percent(line.bytes, cold),
    count(line.contexts),
    [
      h("span", "muted", line.outcome === "hinted" ? planned : sentence(line.reason), " "),
      line.remedy && h("span", "remedy", sentence(line.remedy)),
    ],
  ];
  const bound = ledger.is_upper_bound && !recording && missed < cold && "Up to ";
  const answer = h("h2", {}, bound, h("b", {}, percent(cold - missed, cold)), " of the cold memory gets a cold hint");
  const stats = [
    stat("Cold", size(cold), `${percent(cold, upload.bytes)} of ${size(upload.bytes)}`),
    stat("Hinted", size(cold - missed), `${size(score.hinted_bytes)} by the plan`),
    alive && aliveStat(alive),
    stat("Missed", size(missed), percent(missed, cold)),
    stat(
      "Clones",
      count(score.function_clones),
      growth && `${percent(growth.cloned_instructions, growth.instructions)} more code`,
    ),
    stat("Wrongly cold", wronglyCold(job, score), "hot bytes hinted"),
  ];
  return h(
    "section",
    "card ledger",
    h("div", "answer", answer, h("div", "stats", stats)),
    h("div", "bar", lines.map(segment)),
    h(
      "div",
      "stacking",
      table(["Outcome", ">Bytes", ">Share", ">Contexts", "Why, and what to change"], lines.map(row)),
    ),
    footnotes(job, ledger),
  );
}

/**
 * @param {Api.Job} job
 * @param {Api.Score} score
 */
const wronglyCold = (job, { wrongly_cold_bytes: bytes }) =>
  bytes > 0
    ? h("a", { class: "bad", href: jobLink(job, "contexts", { outcome: "wrongly_cold" }) }, size(bytes))
    : size(0);

/**
 * @param {Api.Job} job
 * @param {Api.Report} report
 */
function plannersCard(job, { planners, score }) {
  const names = /** @type {const} */ (["partition", "classic"]);
  const row = (/** @type {string} */ title, /** @type {(scored: Api.Score) => Child} */ cell) => [
    title,
    ...names.map((name) => (planners[name] ? cell(planners[name]) : "not run")),
  ];
  const reach = (/** @type {Api.Score} */ scored) =>
    h(
      "span",
      "gain",
      meter(scored.ceiling_bytes, [[scored.hinted_bytes, "var(--cold)"]]),
      h("b", {}, percent(scored.hinted_bytes, scored.ceiling_bytes)),
    );
  const served = names.map((planner) =>
    planner === job.options.planner
      ? h("span", "state succeeded", "served")
      : button("Rerun with it", () => openRerun(job, { planner, ...NO_BUDGETS }), { class: "link" }),
  );
  const rows = [
    row("Hinted", (scored) => size(scored.hinted_bytes)),
    row("Of the ceiling", reach),
    row("Wrongly cold", (scored) =>
      h("span", { class: scored.wrongly_cold_bytes > 0 && "bad" }, size(scored.wrongly_cold_bytes)),
    ),
    row("Clones", (scored) => count(scored.function_clones)),
    ["Plan", ...served],
  ];
  const ceiling = `The ceiling, ${size(score.ceiling_bytes)}, is the most that cloning can hint with no byte wrongly cold`;
  const beyond = score.hinted_bytes - score.ceiling_bytes;
  const price =
    beyond > 0 &&
    h(
      "p",
      "footnote",
      `This plan passes the ceiling by ${size(beyond)}, and pays with `,
      wronglyCold(job, score),
      ` wrongly cold, as min_cold_percent=${job.options.min_cold_percent} allows.`,
    );
  return card(
    "Planners",
    ceiling,
    h("div", "planners", table(["", ">Partition", ">Classic (LLVM)"], rows)),
    price || overCeilingNote(names.flatMap((name) => planners[name] ?? [])),
  );
}

/** @param {Api.Target} target */
function targetCard(target) {
  const growth = target.clone_bytes + target.guard_bytes;
  const { exact_bytes: exact, aligned_bytes: aligned, unmatched_bytes: unmatched } = target.matching;
  const stats = [
    stat("Promise", size(target.promised_bytes), "asked for with the cold hint"),
    stat(
      "Code growth",
      size(growth),
      `${percent(growth, target.code_bytes)}; ${size(target.max_growth_bytes)} allowed`,
    ),
    stat("Guards", count(target.guards), `${size(target.guard_bytes)} of code`),
    stat(
      "Profile matched",
      percent(exact + aligned, exact + aligned + unmatched),
      `${size(aligned)} by alignment, ${size(unmatched)} not at all`,
    ),
  ];
  const costly = target.left_alone.filter((left) => left.missed_bytes > 0).slice(0, MISSES);
  const rows = costly.map((left) => [
    h("code", "trail", left.function),
    size(left.missed_bytes),
    [h("span", "muted", sentence(left.reason), " "), h("span", "remedy", sentence(left.remedy))],
  ]);
  const leftAlone = rows.length > 0 && table(["Function left alone", ">Missed", "Why, and what to change"], rows);
  return card("In the executable", null, [h("div", "answer", h("div", "stats", stats)), leftAlone]);
}

/** @param {JobVisit} visit */
async function misses(visit) {
  /** @type {Api.Page<Api.Context>} */
  const page = await result(visit, "contexts", { outcome: "missed", limit: MISSES });
  return page.total > 0
    ? page.items.map((context) => contextRow(visit.job, context))
    : empty("No cold memory is missed.");
}

/**
 * @param {Api.Job} job
 * @param {Api.Report} report
 */
function particulars(job, { stages, upload, options, threshold_reasons: reasons = [] }) {
  const facts = (/** @type {Child[][]} */ pairs) =>
    h(
      "dl",
      "facts",
      pairs.map(([name, value]) => [h("dt", "clipped", name), h("dd", {}, value)]),
    );
  const took = Date.parse(job.finished_at ?? "") - Date.parse(job.started_at ?? "");
  return h(
    "div",
    "columns",
    card("Options", null, [
      facts(listOptions(options, isRecording(job))),
      reasons.map((reason) => h("p", "footnote", `${reason}.`)),
    ]),
    card(
      "Stages",
      `${duration(took)} in all`,
      facts(stages.map((stage) => [stage.name, duration(stage.milliseconds)])),
    ),
    card(
      "Files",
      `${plural(job.file_count, "file")}, ${plural(upload.contexts, "context")}`,
      facts(job.files.map((file) => [file.name, size(file.size)])),
    ),
  );
}

/** @param {HeapVisit} visit */
export async function overviewView(visit) {
  const { job, report } = visit;
  const missed = later("Finding the largest misses…", misses(visit));
  const allMisses = [
    h("a", { href: jobLink(job, "icicle", { width: "missed_bytes" }) }, "As an icicle"),
    h("a", { href: jobLink(job, "contexts", { outcome: "missed" }) }, "All misses"),
  ];
  const notices =
    report.warnings.length > 0
      ? h("div", "notices", warnings(report.warnings))
      : empty("The upload gave no cause for a warning.");
  const { recording } = report;
  return [
    recording && [
      answerCard(recording),
      recording.cold_heap && coldHeapCard(visit, recording.cold_heap),
      timelineCard(visit, recording),
      splitCard(visit, recording),
    ],
    ledgerCard(job, report),
    report.target && targetCard(report.target),
    h("div", "columns", plannersCard(job, report), card("Warnings", report.warnings.length || null, notices)),
    card("Largest misses", allMisses, missed),
    particulars(job, report),
  ];
}
