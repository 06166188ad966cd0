// What the outcomes of the ledger are called, and their colours: blue is won, and the others are lost.

import { legendKey } from "./widgets.js";

/** @type {Record<string, [title: string, colour: string]>} */
const OUTCOMES = {
  hinted: ["Hinted by the plan", "var(--cold)"],
  cold_without_cloning: ["Cold without cloning", "var(--settled)"],
  planner: ["Left by the planner", "#d9577d"],
  recursion: ["Recursion", "#b06fd0"],
  shared_chain: ["Shared chain", "#c4573d"],
  stack_cut_short: ["Stack cut short", "#c9a27a"],
  indirect_call: ["Indirect call", "#edb230"],
  unknown_call: ["Unknown call", "#ec8f55"],
  ambiguous_tail_calls: ["Ambiguous tail calls", "#e89aa8"],
  tail_calls_too_deep: ["Tail calls too deep", "#b5566a"],
  not_operator_new: ["Not operator new", "#8b93a1"],
  module_not_uploaded: ["Module not uploaded", "#b3b9c4"],
  no_debug_info: ["No debug info", "#69717f"],
  no_matching_allocation: ["No matching allocation", "#a3a66b"],
  over_budget: ["Over the budget", "#c2458f"],
  guard_limit: ["Guard limit", "#d9a441"],
  left_alone: ["Function left alone", "#a9713f"],
  unbound_call: ["Unbound call", "#e6c15c"],
  outside_target: ["Outside the target", "#b3b9c4"],
  no_matching_site: ["No matching site", "#a3a66b"],
  invoked_new: ["Invoked new", "#d98c6a"],
  explicit_new: ["Explicit new", "#b98a2e"],
  cold_original: ["Needs a cold original", "#9a6bb5"],
  unloaded_library: ["Unloaded library", "#7f8a6b"],
  unhinted_function: ["Unhinted function", "#9b8b8b"],
  indirect_allocation: ["Indirect allocation", "#c9962b"],
  runtime: ["The runtime’s own", "var(--border)"],
  wrongly_cold: ["Wrongly cold", "var(--bad)"],
  notcold: ["Not cold", "var(--warm-soft)"],
};

export const OUTCOME_NAMES = Object.keys(OUTCOMES);

/**
 * The runtime's own memory is neither a gain nor a miss.
 * @param {string} outcome
 */
export const isCold = (outcome) => !["notcold", "wrongly_cold", "runtime"].includes(outcome);

/** @param {string} outcome */
export const isMiss = (outcome) => isCold(outcome) && !["hinted", "cold_without_cloning"].includes(outcome);

/** @param {string} outcome */
export const outcomeTitle = (outcome) => OUTCOMES[outcome]?.[0] ?? outcome;

/** @param {string} outcome */
export const outcomeColour = (outcome) => OUTCOMES[outcome]?.[1] ?? "var(--muted)";

/** @param {string} outcome */
export const outcomeTag = (outcome) => legendKey(outcomeColour(outcome), outcomeTitle(outcome));
