// The views of a contextual profile.

import assert from "node:assert/strict";
import { test } from "node:test";

import { click, press, search, serve, submit, texts, visit } from "./harness.js";
import { HOSTILE, contextual, nested } from "./inputs.js";

const server = await serve();
const job = await submit(server, nested);

test("the overview lists the decisions, and the tree has whole counters and closes", async () =>
  visit(await submit(server, contextual), async (page) => {
    assert.deepEqual(await texts(page.locator("tbody tr")), ["1 inline 1 0 2 1 1 0", `2 inline ${HOSTILE} 0 4 0 0 0`]);
    await click(page, "Context tree");
    assert.deepEqual(await texts(page.locator("[data-side=After] summary code")), ["10, 18446744073709551615", "3"]);
    await click(page, "Callees of 2");
    await page.reload();
    await page.getByRole("button", { name: "Callees of 2", expanded: false }).waitFor();
    assert.deepEqual(await texts(page.locator("[data-side=Before] a")), ["1", "2"]);
    await click(page, "Callees of 2");
    assert.deepEqual(await texts(page.locator("[data-side=Before] a")), ["1", "2", "4"]);
  }));

test("each context stands beside what became of it, and a new call site is traced", () =>
  visit(`${job}/tree`, async (page) => {
    assert.deepEqual(await texts(page.locator("[data-side=After] .branch")), [
      "1 root",
      "8 lost, with its counts (decision 2)",
      "outer inlined into 1 (decision 2)",
      "inner inlined into outer (decision 1)",
      "4 call site 2 ← call site 1 of outer (decision 2) ← call site 0 of inner (decision 1)",
    ]);
    const [before, after] = await Promise.all([0, 1].map((side) => page.locator(".half").nth(side).boundingBox()));
    assert.ok(before.y === after.y && before.x < after.x);
  }));

test("all counters can be opened, each with its origin, and the URL keeps them open", () =>
  visit(`${job}/tree`, async (page) => {
    const root = page.locator("[data-side=After]").first();
    await root.locator("summary").click();
    await page.waitForURL(/counters=/);
    await page.reload();
    await root.locator("li").first().waitFor();
    const lines = await texts(root.locator("li"));
    assert.deepEqual(lines.slice(0, 2), ["counter 0: 10", "counter 1: 91 ← counter 1 of outer (decision 2)"]);
    assert.equal(lines[40], "counter 40: 139 ← counter 40 of outer (decision 2) ← counter 39 of inner (decision 1)");
  }));

test("an inlined function, and one that never ran, can be clicked and searched", () =>
  visit(job, async (page) => {
    await click(page, "absent");
    await page.getByText("A decision names absent, but it never ran").waitFor();
    await search(page, "INN");
    await press(page, "Enter");
    await page.locator(".sides.match").getByText("inlined into outer").waitFor();
    await click(page, "outer");
    assert.deepEqual(await texts(page.locator(".chip span, .match .fate")), [
      "through outer",
      "inlined into 1 (decision 2)",
    ]);
  }));

test("flat profiles are shown: those without a context, and the sums", () =>
  visit(`${job}/tree`, async (page) => {
    assert.deepEqual(await texts(page.locator("tbody tr")), [
      "9 outside any root 77, 78",
      "7 under 1, from no known call site 5, 6",
    ]);
    await click(page, "Flat profile");
    assert.ok((await texts(page.locator("tbody tr"))).includes("outer 1 → 0 18, 182 none"));
  }));
