// Choosing a base, and what a comparison says.

import assert from "node:assert/strict";
import { test } from "node:test";

import { api, assertInSight, press, serve, submit, texts, visit } from "./harness.js";
import { file, mail, program } from "./inputs.js";

const server = await serve();
const job = await submit(server, [mail], { query: "label=app=mail" });
const against = (/** @type {string} */ other, base = job) => `${other}/diff?base=${base.split("/").at(-1)}`;

test("siblings come first however many jobs are newer, and a search finds any job", async () => {
  const busy = await serve();
  await submit(busy, [{ ...mail, name: "stranger.yaml" }]);
  await submit(busy, [{ ...mail, name: "sibling.yaml" }], { query: "label=app=mail" });
  const own = await submit(busy, [mail], { query: "label=app=mail&label=night=2" });
  const filler = program("filler.json", ["main > f cold 1"]);
  for (let left = 201; left > 0; left--) await submit(busy, [filler], { wait: left === 1 ? 60 : 0 });
  await visit(`${own}/diff`, async (page) => {
    const names = await texts(page.locator(".job > b"));
    assert.deepEqual([names[0], names.includes("stranger.yaml")], ["sibling.yaml", false]);
    await page.getByText("Search for older ones").waitFor();
    await page.getByRole("searchbox").fill("STRANGE");
    await press(page, "Enter");
    assert.deepEqual(await texts(page.locator(".job > b")), ["stranger.yaml"]);
  });
});

test("a phone shows whole figures", () =>
  visit(against(job), async (page) => {
    await page.setViewportSize({ width: 390, height: 760 });
    await assertInSight(page, [".replayed .gain b", ".replayed td:last-child", ".lists button:last-child"]);
    assert.deepEqual(await texts(page.locator(".replayed .gain b")), ["100%", "100%"]);
  }));

test("bytes that are cold without cloning count against the base's plan", async () =>
  visit(against(await submit(server, [mail], { query: "cold_lifetime=0&cold_density=1e9" })), async (page) => {
    assert.deepEqual(await texts(page.locator(".answer h2")), ["The base’s plan misses 5.9 MB that a new plan hints"]);
  }));

test("after an added line it is the same program, and nothing has changed", async () => {
  const shift = (/** @type {string} */ _, /** @type {string} */ line) => `LineOffset: ${Number(line) + 1}`;
  const edited = file("edited.yaml", mail.buffer.toString().replace(/LineOffset: (\d+)/g, shift));
  await visit(against(await submit(server, [edited])), async (page) => {
    assert.deepEqual(await texts(page.locator(".answer h2")), ["The base’s plan still holds"]);
    assert.deepEqual(await texts(page.locator(".lists .value")), Array(7).fill("0"));
  });
});

test("a threshold that was auto is shown as the value that it came to", async () => {
  const automatic = await submit(server, [mail], { query: "cold_density=auto" });
  const { cold_density: density } = (await api(automatic, "/report")).options;
  assert.notEqual(density, 0.05);
  await visit(`${job}/diff`, async (page) => {
    await page.getByText(`cold_density=${density}`, { exact: true }).waitFor();
    await page.goto(against(automatic));
    await page.getByText(`cold_density 0.05 → ${density}`).waitFor();
  });
});
