// The sweep of budgets and thresholds.

import assert from "node:assert/strict";
import { test } from "node:test";

import { api, click, press, serve, submit, texts, visit } from "./harness.js";
import { mail, profile, program, recursive, target } from "./inputs.js";

const server = await serve();
const job = await submit(server, [mail]);

/** Each clone hints 100 bytes less than the one before, from 2000 down. */
const stairs = program(
  "stairs.json",
  Array.from({ length: 20 }, (_, step) => [
    `main > f${step} cold ${2000 - 100 * step}`,
    `main#2 > f${step} notcold 1`,
  ]).flat(),
);

test("the sweep draws budgets and thresholds, and a point reruns the job", () =>
  visit(`${job}/sweep?lifetimes=200,400&densities=0.05`, async (page) => {
    assert.deepEqual(await texts(page.locator(".tile")), [
      "4.1 MB of 5.1 MB cold 3 clones · this job",
      "0 B of 0 B cold 0 clones",
    ]);
    await page.getByRole("button", { name: "With 3 clones: 4.1 MB, 100% of the ceiling" }).first().waitFor();
    await page.getByRole("button", { name: "With 0 clones" }).first().press("Enter");
    await click(page, "Rerun");
    await page.getByRole("link", { name: "Left by the planner", exact: true }).waitFor();
    await press(page, "r");
    await page.getByLabel("Most clones").fill("");
    await click(page, "Rerun");
    await page.getByText("80.0% of the cold memory").waitFor();
  }));

test("the page finds the fewest clones for a target, and has the job's own point", async () =>
  visit(`${await submit(server, [stairs], { query: "max_clones=7" })}/sweep`, async (page) => {
    assert.deepEqual(await texts(page.locator(".answer h2")), ["14 clones hint 90.0% of the ceiling"]);
    await page.getByRole("button", { name: /^With 7 clones.*this job$/ }).waitFor();
    await page.getByRole("spinbutton", { name: "Target" }).fill("60");
    await click(page, "Sweep");
    assert.deepEqual(await texts(page.locator(".answer h2")), ["8 clones hint 62.9% of the ceiling"]);
    await click(page, "Rerun with this budget");
    await click(page, "Rerun");
    await page.getByText("62.9% of the cold memory").waitFor();
  }));

test("a click finds the target among its neighbours, and the table's rows can be clicked", async () => {
  const light = Array.from({ length: 900 }, (_, step) => [`main > f${step} cold 1000`, `main#2 > f${step} notcold 1`]);
  const crowded = await submit(server, [program("crowded.json", light.flat())]);
  await visit(`${crowded}/sweep?target_percent=3.1&budgets=27,29,30,900`, async (page) => {
    const clickAmid = async (/** @type {import("playwright-core").Locator} */ locator) => {
      const { x, y, width, height } = await locator.boundingBox();
      await page.mouse.click(x + width / 2, y + height / 2);
      return page.getByLabel("Most clones").inputValue();
    };
    assert.equal(await clickAmid(page.getByRole("button", { name: /^With .* target$/ })), "28");
    await press(page, "Escape");
    assert.equal(await clickAmid(page.getByRole("cell", { name: "30.0 kB" })), "30");
  });
});

test("a number with a thousands separator is one budget", () =>
  visit(`${job}/sweep`, async (page) => {
    for (const [typed, budgets] of [
      ["1,713", "1713"],
      ["30, 1,713 2,000,000", "30,1713,2000000"],
      ["1,2,3", "1,2,3"],
      ["100,200,300", "100,200,300"],
    ]) {
      await page.getByLabel("Budgets").fill(typed);
      await press(page, "Enter");
      assert.equal(new URLSearchParams(page.url().split("?")[1]).get("budgets"), budgets);
    }
    assert.equal(await page.getByLabel("Budgets").inputValue(), "100 200 300");
  }));

test("the tiles of a classic job are the classic planner's", async () => {
  const classic = await submit(server, [recursive], { query: "planner=classic" });
  const { planners } = await api(classic, "/report");
  assert.notEqual(planners.classic.function_clones, planners.partition.function_clones);
  await visit(`${classic}/sweep?lifetimes=200&densities=0.05`, async (page) => {
    assert.deepEqual(await texts(page.locator(".tile small")), [
      `${planners.classic.function_clones} clones · this job`,
    ]);
    await page.getByRole("button", { name: "this job, classic" }).waitFor();
  });
});

test("a target's own tile is its plan, and the others are called estimates", async () => {
  const link = await submit(server, [profile, target], { query: `target=${target.name}&cold_lifetime=1` });
  await visit(`${link}/sweep?lifetimes=1,1000000&densities=0.05`, async (page) => {
    const { score } = await api(link);
    assert.ok(score.function_clones > 1);
    assert.deepEqual(await texts(page.locator(".tile small")), [
      `${score.function_clones} clones · this job`,
      "0 clones · estimate",
    ]);
  });
});

test("leaving the page gives up the sweep", () =>
  visit(job, async (page) => {
    await page.route(/v1.*sweep/, () => {});
    await Promise.all([page.waitForRequest(/v1.*sweep/), page.keyboard.press("6")]);
    const [failed] = await Promise.all([page.waitForEvent("requestfailed"), press(page, "1")]);
    assert.match(failed.url(), /sweep\?target_percent=90/);
  }));
