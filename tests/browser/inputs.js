// The files that the tests upload.

import { readFileSync } from "node:fs";

/** @param {string} path From the repository's root. */
const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");

/**
 * @param {string} name
 * @param {string} text
 */
export const file = (name, text) => ({ name, mimeType: "application/octet-stream", buffer: Buffer.from(text) });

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

/** A real profile, and the optimized build of its program. */
export const [profile, target] = ["profdata22-v4.memprofdata", "clang22-target.exe.xz"].map((name) => ({
  ...file(name, ""),
  buffer: readFileSync(new URL(`../fixtures/service/${name}`, import.meta.url)),
}));

/** Two callers want opposite hints of two allocations, so the clones of the call between them must be merged. */
export const crossed = file(
  "crossed.json",
  JSON.stringify({
    functions: [
      { name: "main", calls: ["left", "right"].map((frame) => ({ callee: "outer", frames: [frame] })) },
      { name: "outer", calls: [{ callee: "both", frames: ["shared"] }] },
      {
        name: "both",
        allocations: [
          ["left", "right"],
          ["right", "left"],
        ].map(([cold, notcold]) => ({
          frames: [`cold for ${cold}`],
          contexts: [
            { type: "cold", frames: ["shared", cold], bytes: 100 },
            { type: "notcold", frames: ["shared", notcold], bytes: 10 },
          ],
        })),
      },
    ],
  }),
);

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
