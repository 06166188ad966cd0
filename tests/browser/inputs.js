// The files that the tests upload.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

/** @param {string} path From the repository's root. */
const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");

/**
 * @param {string} name
 * @param {string} text
 */
export const file = (name, text) => ({ name, mimeType: "application/octet-stream", buffer: Buffer.from(text) });

/** @param {string} name */
const guid = (name) => createHash("md5").update(name).digest().readBigUInt64LE();

export const HOSTILE = "<img src=x onerror=alert(1)>";

/** The example, with a hostile name for `as_text`, through which its one miss runs. */
const mailText = read("examples/mail.yaml").replaceAll("_Z7as_textR7Message", `'${HOSTILE}'`);

export const mail = file("mail.yaml", mailText);

/** The same, when the miss has tripled. */
export const laterMail = file("later.yaml", mailText.replace(/(TotalSize: +)1024000/, "$13072000"));

/** The same, when the archive is searched all the time. */
export const busyMail = file(
  "busy.yaml",
  mailText.replace(/(Callstack:(?:\n.*){3}\n.*keep_for_audit[^]*?AccessDensity: +)\d+/, "$1900000"),
);

/** A profile in which only the depth of a recursion tells the types apart, which the two planners treat differently. */
export const recursive = file(
  "recursive.yaml",
  `HeapProfileRecords:
  - GUID: f
    AllocSites:
${[0, 1, 2].map(recursiveContext).join("\n")}`,
);

/** @param {number} depth */
function recursiveContext(depth) {
  const frame = (/** @type {string} */ name, /** @type {number} */ line) =>
    `{ Function: ${name}, LineOffset: ${line}, Column: 1, IsInlineFrame: false }`;
  return `      - Callstack: [${[frame("f", 1), ...Array(depth).fill(frame("f", 2)), frame("main", 1)].join(", ")}]
        MemInfoBlock: { AllocCount: 1, TotalSize: 100, TotalLifetime: 900000, TotalLifetimeAccessDensity: ${depth === 2 ? 0 : 900} }`;
}

/** A real profile, and the optimized build of its program. */
export const [profile, target] = ["profdata22-v4.memprofdata", "clang22-target.exe.xz"].map((name) => ({
  ...file(name, ""),
  buffer: readFileSync(new URL(`../fixtures/service/${name}`, import.meta.url)),
}));

/**
 * Two callers want opposite hints of two allocations, so the clones of the calls between them must be merged.
 * @param {string[]} between Those functions, outermost first.
 */
function crossedThrough(between) {
  const above = between.toReversed().map((name) => `in ${name}`);
  const allocations = [
    ["left", "right"],
    ["right", "left"],
  ].map(([cold, notcold]) => ({
    frames: [`cold for ${cold}`],
    contexts: [
      { type: "cold", frames: [...above, cold], bytes: 100 },
      { type: "notcold", frames: [...above, notcold], bytes: 10 },
    ],
  }));
  const functions = [
    { name: "main", calls: ["left", "right"].map((frame) => ({ callee: between[0], frames: [frame] })) },
    ...between.map((name, place) => ({
      name,
      calls: [{ callee: between[place + 1] ?? "both", frames: [`in ${name}`] }],
    })),
    { name: "both", allocations },
  ];
  return file("crossed.json", JSON.stringify({ functions }));
}

export const [crossed, crossedDeeper] = [["outer"], ["outer", "inner"]].map(crossedThrough);

export const contextual = [
  file(
    "contexts.yaml",
    `Contexts: [{Guid: 1, TotalRootEntryCount: 2, Counters: [10], Callsites: [
      [{Guid: 2, Counters: [7, 18446744073709551615], Callsites: [[{Guid: 4, Counters: [3]}]]}]]}]`,
  ),
  file(
    "decisions.json",
    JSON.stringify([
      { caller: "1", callsite: 0, callee: "2" },
      { caller: HOSTILE, callsite: 0, callee: "4" },
    ]),
  ),
];

/** `inner` is inlined into `outer`, and that into the root, 1. Function 9 has no context, and 8 is lost. */
export const nested = [
  file(
    "nested.yaml",
    `Contexts:
  - { Guid: 1, TotalRootEntryCount: 2, Counters: [10], Unhandled: [{Guid: 7, Counters: [5, 6]}], Callsites: [
      [{Guid: ${guid("outer")}, Counters: [9, 91], Callsites: [
         [{Guid: ${guid("inner")}, Counters: [${Array.from({ length: 40 }, (_, index) => 100 + index)}],
           Callsites: [[{Guid: 4, Counters: [3]}]]}]]},
       {Guid: 8, Counters: [1]}]]}
FlatProfiles: [{Guid: 9, Counters: [77, 78]}]`,
  ),
  file(
    "decisions.json",
    JSON.stringify([
      { caller: "outer", callsite: 0, callee: "inner" },
      { caller: "1", callsite: 0, callee: "outer" },
      { caller: "absent", callsite: 0, callee: "4" },
    ]),
  ),
];

/**
 * A program from its contexts, such as `main#2 > f? > g cold 100`: call 2 of `main` goes to `f`, which calls `g`
 * through a pointer.
 * @param {string} name
 * @param {string[]} contexts
 */
export function program(name, contexts) {
  const functions = new Map();
  const define = (/** @type {string} */ step) => {
    const [name] = step.split(/[#?]/);
    if (!functions.has(name)) functions.set(name, { name, calls: [], allocations: [] });
    return functions.get(name);
  };
  for (const context of contexts) {
    const [, stack, type, bytes] = /^(.*) (\w+) (\d+)$/.exec(context);
    const steps = stack.split(" > ");
    const frames = steps.slice(0, -1).map((step, place) => {
      const callee = step.endsWith("?") ? null : define(steps[place + 1]).name;
      const frame = `${step} to ${callee}`;
      const { calls } = define(step);
      if (!calls.some((call) => call.frames[0] === frame)) calls.push({ callee, frames: [frame] });
      return frame;
    });
    const { allocations } = define(steps.at(-1));
    allocations[0] ??= { frames: [`new in ${steps.at(-1)}`], contexts: [] };
    allocations[0].contexts.push({ type, bytes: Number(bytes), frames: frames.toReversed() });
  }
  return file(
    name,
    JSON.stringify({ functions: [...functions.values(), { name: "never_runs" }, { name: "_ZN9TokenizerC2Ev" }] }),
  );
}

const [HEAVY, LIGHT] = ["_ZN9Tokenizer18simplifyTypedefCppEv", "_ZN9Tokenizer15simplifyTypedefEv"];

/** Too wide for one graph or one page. `simplifyTypedef` and the one miss are far lighter than the rest. */
export const wide = program("wide.json", [
  `main > run > ${HEAVY} > make cold 9000000`,
  ...Array.from({ length: 120 }, (_, index) => `main > run > user${index} > make cold ${100_000 - index}`),
  `main > run > ${LIGHT} > make cold 30`,
  "main > run > dispatch? > make cold 20",
  "main > run#2 > dispatch? > make notcold 10",
]);
