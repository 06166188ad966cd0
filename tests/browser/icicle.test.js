// The icicle.

import assert from "node:assert/strict";
import { test } from "node:test";

import { click, nodeNames, press, serve, settled, submit, texts, visit } from "./harness.js";
import { HOSTILE, mail, wide } from "./inputs.js";

const server = await serve();
const job = await submit(server, [mail]);
const large = await submit(server, [wide]);

/**
 * Where each colour of a frame's underline ends, in percent.
 * @param {import("playwright-core").Locator} frame
 */
async function underline(frame) {
  const gradient = await frame.evaluate((own) => own.style.getPropertyValue("--underline"));
  const stops = [...gradient.matchAll(/var\(--(\w+)\) 0 ([\d.]+)%/g)];
  return Object.fromEntries(stops.map(([, colour, end]) => [colour, Math.round(Number(end))]));
}

test("the icicle is as wide as the bytes, is coloured by cold share, and zooms", () =>
  visit(`${job}/icicle`, async (page) => {
    const frame = (/** @type {string} */ name) => page.locator(".icicle").getByRole("button", { name, exact: true });
    const share = async (/** @type {string} */ name) =>
      (await frame(name).boundingBox()).width / (await frame("all").boundingBox()).width;
    const isBlue = (/** @type {string} */ name) =>
      frame(name).evaluate((own) => parseFloat(getComputedStyle(own).backgroundColor.split(" ")[2]) < 0);
    assert.equal((await share("keep_for_audit")).toFixed(2), "0.41");
    assert.deepEqual([await isBlue("keep_for_audit"), await isBlue("deliver")], [true, false]);
    await frame("render").click();
    await settled(page);
    await press(page, "ArrowDown");
    await press(page, "Enter");
    await page.reload();
    await settled(page);
    assert.equal(await share(HOSTILE), 1);
    assert.deepEqual(await texts(page.locator(".readout code")), [HOSTILE]);
  }));

test("by missed bytes, a frame leads to its reason, its contexts and the graph, and Back undoes a zoom", () =>
  visit(`${large}/icicle`, async (page) => {
    await click(page, "Missed bytes");
    assert.deepEqual(await texts(page.locator(".icicle button")), ["all", "main", "run", "dispatch", "make"]);
    await click(page, "dispatch");
    await page.locator(".panel").getByText("only above an indirect call").waitFor();
    await click(page, "Its misses");
    assert.deepEqual(await texts(page.locator(".amount, .chip span")), ["under dispatch", "20 B"]);
    await page.goBack();
    await settled(page);
    await click(page, "Show in the graph");
    assert.deepEqual(await nodeNames(page), ["indirect call", "make"]);
    await page.goBack();
    await page.locator(".panel code").getByText("dispatch").waitFor();
    await page.goBack();
    await page.getByRole("heading", { name: "All frames" }).waitFor();
  }));

test("the underline is a share of the width", () =>
  visit(`${job}/icicle`, async (page) => {
    const root = page.getByRole("button", { name: "all", exact: true });
    assert.deepEqual(await underline(root), { cold: 41, settled: 41, missed: 51 });
    await click(page, "Cold bytes");
    assert.deepEqual(await underline(root), { cold: 80, settled: 80, missed: 100 });
  }));

test("memory that is cold without cloning does not look missed", async () =>
  visit(`${await submit(server, [mail], { query: "cold_lifetime=0&cold_density=1e9" })}/icicle`, async (page) => {
    const root = page.getByRole("button", { name: "all", exact: true });
    assert.deepEqual(await underline(root), { cold: 0, settled: 100, missed: 100 });
    await click(page, "Missed bytes");
    await page.getByText("There are no missed bytes").waitFor();
  }));
