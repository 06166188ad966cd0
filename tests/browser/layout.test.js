// What must stay in sight, with long labels and on a phone.

import assert from "node:assert/strict";
import { test } from "node:test";

import { assertInSight, serve, submit, visit } from "./harness.js";
import { mail, nested } from "./inputs.js";

const server = await serve();
const labels = Array.from({ length: 12 }, (_, index) => `label=key${index}=${"x".repeat(300)}`);
const job = await submit(server, [{ ...mail, name: `${"long".repeat(30)}.yaml` }], { query: labels.join("&") });
const PHONE = { width: 375, height: 760 };

test("the list shows a job's state, result and time, whatever its labels and the screen", () =>
  visit(`${server}/`, async (page) => {
    await assertInSight(page, [".state", ".gain b", "time"]);
    assert.ok((await page.locator("tbody tr").first().boundingBox()).height < 80);
    await page.setViewportSize(PHONE);
    await assertInSight(page, [".state", ".gain b", "time"]);
  }));

test("a phone shows the current tab of every view, and a context's counters", async () => {
  const tree = await submit(server, nested);
  await visit(job, async (page) => {
    await page.setViewportSize(PHONE);
    for (const tab of ["", "contexts", "allocations", "graph", "icicle", "sweep", "diff"]) {
      await page.goto(`${job}/${tab}`);
      await assertInSight(page, ["[aria-current=page]"]);
    }
    await page.goto(`${tree}/tree`);
    await assertInSight(page, ["[data-side=Before] .counters", "[data-side=After] .counters"]);
  });
});
