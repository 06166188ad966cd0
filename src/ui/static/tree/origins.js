// Where the counters and call sites come from that decisions gave a function.
//
// If decision 1 inlines c into b, and decision 2 inlines b into a, a counter of a's may be traced twice:
// "counter 2 of b (decision 2) ← counter 1 of c (decision 1)".

/** @typedef {Api.Decision & { index: number, of: Api.TreeFunction, from: Api.TreeFunction }} Step */
/** @typedef {"counter" | "call site"} Noun */

/**
 * The first index that a decision handed out, and how many.
 * @param {Step} step
 * @param {Noun} noun
 */
function gained(step, noun) {
  const isPromotion = step.op === "promote";
  if (noun === "counter") return { first: step.first_counter ?? NaN, length: isPromotion ? 2 : step.counters.length };
  return { first: step.first_callsite, length: isPromotion ? 1 : step.callsites.length };
}

export class Origins {
  /**
   * @param {Api.Decision[]} decisions From the report.
   * @param {Api.Tree["decisions"]} functions Their callers and callees, from the tree.
   */
  constructor(decisions, functions) {
    /** @type {Step[]} */
    const steps = functions.flatMap(({ caller, callee }, index) => {
      const decision = decisions[index];
      return decision ? [{ ...decision, index, of: caller, from: callee }] : [];
    });
    this.byCaller = Map.groupBy(steps, (step) => step.of.guid);
  }

  /**
   * @param {string} guid
   * @param {Noun} noun
   * @param {number} index
   * @param {number} before Only the decisions before this one count.
   */
  stepThatAdded(guid, noun, index, before) {
    return this.byCaller.get(guid)?.find((step) => {
      const { first, length } = gained(step, noun);
      return step.index < before && index >= first && index < first + length;
    });
  }

  /**
   * Empty for an index that the function had from the start.
   * @param {string} guid
   * @param {Noun} noun
   * @param {number} index
   */
  trace(guid, noun, index) {
    const parts = [];
    let step = this.stepThatAdded(guid, noun, index, Infinity);
    while (step) {
      const offset = index - gained(step, noun).first;
      const decision = `(decision ${step.index + 1})`;
      if (step.op === "promote" && noun === "counter") {
        const targets = offset === 0 ? step.from.label : "the other targets";
        parts.push(`entries of ${targets} at call site ${step.callsite} ${decision}`);
        break;
      }
      const source = step.op === "promote" ? step.of : step.from;
      index =
        step.op === "promote" ? step.callsite : ((noun === "counter" ? step.counters : step.callsites)[offset] ?? 0);
      parts.push(`${noun} ${index} of ${source.label}${step.op === "promote" ? ", promoted" : ""} ${decision}`);
      step = this.stepThatAdded(source.guid, noun, index, step.index);
    }
    return parts.join(" ← ");
  }

  /**
   * Every call site that decisions gave a function, whether or not it was reached.
   * @param {string} guid
   */
  newCallsites(guid) {
    return (this.byCaller.get(guid) ?? []).flatMap((step) => {
      const { first, length } = gained(step, "call site");
      return Array.from({ length }, (_, offset) => first + offset);
    });
  }
}
