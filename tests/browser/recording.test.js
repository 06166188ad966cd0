// A real program on its way round the loop: recorded, linked through the server, and recorded again.

import assert from "node:assert/strict";
import { test } from "node:test";

import { api, assertInSight, click, press, scratchFolder, serve, settled, shell, texts, visit } from "./harness.js";

const server = await serve();
const folder = await scratchFolder();
const run = async (/** @type {string} */ script) => (await shell(script, folder, server)).trim();
const pageOf = (/** @type {string} */ id) => `${server}/#/jobs/${id}`;

const plain = pageOf(
  await run(`cc -O2 -g -ffunction-sections -c "$ROOT/examples/users.c"; cc users.o -Wl,--build-id -o users.plain
    coldcall record --output plain.coldrec -- ./users.plain 7 > /dev/null
    coldcall submit plain.coldrec --label nightly=users --wait`),
);
// The second link is a bad release, which hints the busy names too.
const hinted = pageOf(
  await run(`coldcall link --profile-label nightly=users --label release=users -- cc users.o -Wl,--build-id -o good
    coldcall link --profile-label nightly=users --label release=users --cold-through new_string -- \\
      cc users.o -Wl,--build-id -o bad
    coldcall record --output bad.coldrec -- ./bad 7 > /dev/null
    coldcall submit bad.coldrec --wait`),
);

const megabytes = (/** @type {number} */ bytes) => `${(bytes / 1e6).toFixed(1)} MB`;

test("a recording opens on what is held, touched, and would be", () =>
  visit(plain, async (page) => {
    const { recording } = await api(plain, "/report");
    const figures = ["held_bytes", "touched_bytes", "predicted_touched_bytes", "spillable_bytes"];
    assert.deepEqual(
      await texts(page.locator(".view > :first-child .stat .value")),
      figures.map((key) => megabytes(recording[key])),
    );
    assert.ok(recording.predicted_touched_bytes < recording.touched_bytes / 3);
    assert.equal(await page.locator(".window").count(), recording.runs[0].windows.length);
    await page.locator(".window").last().focus();
    await page.getByText(/ s: .* busy, .* idle, about .* held in blocks/).waitFor();
    assert.doesNotMatch((await texts(page.locator("main"))).join(), /cold_lifetime|thresholds|Clang/);
  }));

test("the split runs between the idle contexts and the busy ones, and each leads to its source lines", () =>
  visit(plain, async (page) => {
    const heightOf = (/** @type {string} */ selector, /** @type {string} */ name) =>
      page.locator(selector).first().getAttribute(name).then(Number);
    const split = await heightOf(".chart .limit", "y1");
    assert.ok((await heightOf("circle.busy", "cy")) < split && split <= (await heightOf("circle.idle", "cy")));
    await page.locator("circle.idle").first().click();
    await settled(page);
    assert.match((await texts(page.locator(".context[open] .stack li"))).join(), /^new_string users.c:18:\d+,main/);
  }));

test("the icicle can be as wide as idle bytes, and the sweep and a rerun have no thresholds", () =>
  visit(plain, async (page) => {
    await click(page, "Idle bytes as an icicle");
    const [root] = (await api(plain, "/icicle?width=idle_bytes")).nodes;
    assert.ok(root.idle_bytes > 0.7 * root.bytes && root.idle_bytes < 0.95 * root.bytes);
    await page.getByText(`${megabytes(root.idle_bytes)} idle`).waitFor();
    await page.getByRole("button", { name: "Idle bytes", pressed: true }).waitFor();

    await click(page, "Sweep");
    assert.deepEqual(await texts(page.locator(".card h2")), [
      "What each clone buys",
      "1 clone hints 100% of the ceiling",
    ]);
    await press(page, "r");
    assert.equal(await page.getByLabel(/lifetime|densit/i).count(), 0);
    await click(page, "Rerun");
    await page.getByText("This is a trial of").waitFor();
    await page.getByText("as much memory would be touched").waitFor();
  }));

test("a recording of a hinted program shows who touches the cold heap", () =>
  visit(hinted, async (page) => {
    const card = page.locator(".card", { hasText: "The cold heap, as it ran" });
    const { cold_heap: heap } = (await api(hinted, "/report")).recording;
    assert.deepEqual(await texts(card.locator(".value")), [heap.resident_bytes, heap.touched_bytes].map(megabytes));
    await card.locator(".context summary").first().click();
    await card.locator(".stack").getByText("users.c:18").waitFor();
  }));

test("a label's page has each release's prediction, beside a recording of that build", async () => {
  for (const label of ["nightly=users", "release=users"]) {
    await visit(`${server}/#/?label=${label}`, async (page) => {
      const [bad, good] = await texts(page.locator(".releases tbody tr"));
      assert.match(bad, /^bad .* MB [\d.]+ MB [\d.]+ MB on .* of the prediction$/);
      assert.match(good, /^good .* MB [\d.]+ MB not recorded yet$/);
      await page.locator(".releases").getByRole("link", { name: /MB on/ }).click();
      assert.equal(page.url(), hinted);
    });
  }
});

test("the new pages fit a phone, and are dark in the dark", () =>
  visit(plain, async (page) => {
    await page.setViewportSize({ width: 390, height: 760 });
    await page.emulateMedia({ colorScheme: "dark" });
    for (const [url, selectors] of [
      [plain, [".recorded .stat:last-child", ".before-after .number", ".window:last-of-type", "circle.idle"]],
      [hinted, [".cold-heap .stat:last-child", ".cold-heap + div .amount", ".planners th:last-child"]],
      [
        `${server}/#/?label=release=users`,
        [".current .stat:last-child", ".chart circle", ".releases td:last-child .muted"],
      ],
    ]) {
      await page.goto(url);
      await assertInSight(page, selectors);
      const lightness = (/** @type {string} */ selector, /** @type {string} */ property) =>
        page
          .locator(selector)
          .first()
          .evaluate((element, name) => parseInt(getComputedStyle(element)[name].slice(4)), property);
      assert.ok((await lightness(".card", "backgroundColor")) < 64);
      assert.ok((await lightness(".chart text", "fill")) > 128);
    }
  }));
