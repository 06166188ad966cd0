// The search for a function of the whole program.

import assert from "node:assert/strict";
import { test } from "node:test";

import { click, isInSight, nodeNames, press, search, serve, settled, submit, texts, visit } from "./harness.js";
import { profile, wide } from "./inputs.js";

const server = await serve();
const job = await submit(server, [wide]);

test("any part in any case is suggested, heaviest first, and the arrow keys choose", () =>
  visit(`${job}/contexts`, async (page) => {
    await search(page, "TYPEDEF");
    assert.deepEqual(await texts(page.locator("[role=option] b")), [
      "Tokenizer::simplifyTypedefCpp",
      "Tokenizer::simplifyTypedef",
    ]);
    for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await press(page, key);
    assert.deepEqual(await texts(page.locator(".amount")), ["30 B"]);
    assert.deepEqual(await texts(page.locator(".chip span")), ["through Tokenizer::simplifyTypedef"]);
    // The box has let go of the focus, so a key is a key again.
    await press(page, "1");
    assert.equal(page.url(), job);
  }));

test("a click on a suggestion filters the allocations", () =>
  visit(`${job}/allocations`, async (page) => {
    await search(page, "never");
    await page.getByRole("option", { name: "never_runs no context" }).click();
    await page.getByText("No allocation matches").waitFor();
  }));

test("a match that is drawn does not hide an exact one that is not", () =>
  visit(`${job}/graph`, async (page) => {
    await search(page, "simplifyTypedef");
    assert.deepEqual(await nodeNames(page, ".match"), ["Tokenizer::simplifyTypedefCpp"]);
    await press(page, "Enter");
    await page.locator(".chip").waitFor();
    await settled(page);
    assert.deepEqual(await nodeNames(page, ".match"), ["Tokenizer::simplifyTypedef"]);
  }));

test("the box lives on after a name that finds nothing, and main gets its contexts", () =>
  visit(`${job}/graph?function=nobody`, async (page) => {
    await page.getByText("No function is called “nobody”").waitFor();
    await search(page, "nothing");
    await press(page, "Enter");
    await page.getByText("No function has that in its name").waitFor();
    await search(page, "main");
    await press(page, "Enter");
    await page.getByRole("note").getByText("main has no node").waitFor();
    assert.equal(await page.locator(".node").count(), 50);
    await search(page, "never_runs");
    await press(page, "Enter");
    await page.getByText("No profiled context runs through never_runs").waitFor();
  }));

test("the icicle shows a match that is too light to be drawn, and has no missed bytes", () =>
  visit(`${job}/icicle?width=missed_bytes`, async (page) => {
    await search(page, "simplifyTypedef");
    await press(page, "Enter");
    const match = page.locator(".icicle .match");
    await match.waitFor();
    assert.deepEqual(await texts(match), ["Tokenizer::simplifyTypedef"]);
    assert.ok(await isInSight(match));
    await click(page, "Its contexts");
    assert.deepEqual(await texts(page.locator(".amount")), ["30 B"]);
  }));

test("Enter passes over a constructor that has no context", () =>
  visit(`${job}/contexts`, async (page) => {
    await search(page, "Tokenizer");
    assert.equal((await texts(page.locator("[role=option] b"))).at(-1), "Tokenizer::Tokenizer");
    await press(page, "Enter");
    await page.locator(".chip").getByText("through Tokenizer::simplifyTypedefCpp").waitFor();
  }));

test("a profile without names says which file would add them", async () =>
  visit(`${await submit(server, [profile])}/contexts`, async (page) => {
    await search(page, "main");
    await page.getByText(/only by GUID. Rerun the job with the profiled executable/).waitFor();
  }));
