// The context graph.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { api, click, nodeNames, press, serve, settled, submit, texts, visit } from "./harness.js";
import { crossed, crossedDeeper, mail, program, wide } from "./inputs.js";

const server = await serve();
const job = await submit(server, [mail]);
const large = await submit(server, [wide]);

test("a click in the graph lights one context, which a reload and another stage keep", () =>
  visit(`${job}/graph`, async (page) => {
    await page.getByRole("button", { name: /^keep_for_audit/ }).click();
    await page.locator(".following").waitFor();
    assert.deepEqual(await nodeNames(page, ".lit"), ["allocate #1", "copy_text #1", "keep_for_audit", "store #1"]);
    await page.reload();
    await settled(page);
    await click(page, "Built");
    assert.deepEqual(await nodeNames(page, ".lit"), ["allocate", "copy_text", "keep_for_audit", "store"]);
    assert.equal(await page.locator(".edge.lit").count(), 3);
    await press(page, "Escape");
    assert.deepEqual(await nodeNames(page, ".lit"), []);
  }));

test("the graph pans, zooms and fits, and a drag selects nothing", () =>
  visit(`${job}/graph`, async (page) => {
    const node = page.getByRole("button", { name: /^deliver/ });
    const start = await node.boundingBox();
    await page.mouse.move(start.x + 20, start.y + 20);
    await page.mouse.down();
    await page.mouse.move(start.x + 120, start.y + 70, { steps: 4 });
    await page.mouse.up();
    const moved = await node.boundingBox();
    assert.deepEqual([moved.x - start.x, moved.y - start.y].map(Math.round), [100, 50]);
    assert.doesNotMatch(page.url(), /context=/);
    await page.mouse.wheel(0, -400);
    await settled(page);
    assert.ok((await node.boundingBox()).width > 1.5 * start.width);
    await press(page, "f");
    assert.ok(Math.abs((await node.boundingBox()).x - start.x) < 1);
  }));

test("the stages mark what cloning and merging changed", async () =>
  visit(`${await submit(server, [crossed])}/graph?stage=postbuild`, async (page) => {
    const marked = (/** @type {string} */ word) => nodeNames(page, `:has(.badge :text("${word}"))`);
    assert.equal(await page.locator(".badge").count(), 0);
    await press(page, "]");
    assert.deepEqual(
      [await marked("copy"), await marked("split")],
      [
        ["both", "both", "outer"],
        ["both", "both", "outer"],
      ],
    );
    await press(page, "]");
    assert.deepEqual(await marked("merged"), ["outer", "outer"]);
    await page.goBack();
    await page.getByRole("button", { name: "Cloned", pressed: true }).waitFor();
  }));

test("merges that follow from other merges are marked too", async () =>
  visit(`${await submit(server, [crossedDeeper])}/graph?stage=aftermerge`, async (page) => {
    assert.deepEqual(await nodeNames(page, ':has(.badge :text("merged"))'), ["inner", "inner", "outer", "outer"]);
    await page.getByText("Drawn: 4 merged nodes").waitFor();
  }));

test("a function keeps all its contexts, also those that are settled below its nodes", async () => {
  const loader = program("load.json", [
    "load > keep > make cold 6000",
    "load > make cold 3",
    "load#2 > make notcold 10",
  ]);
  await visit(`${await submit(server, [loader])}/graph?function=load`, async (page) => {
    assert.deepEqual(await nodeNames(page, ".call"), ["keep", "load", "load"]);
    assert.deepEqual(await texts(page.getByRole("note")), [
      "Through load: 6.0 kB in 3 contexts. Drawn only up to where they part or break off, below it: 6.0 kB in 1 context.",
    ]);
  });
});

test("another stage and a reload keep the zoom", () =>
  visit(`${job}/graph?stage=postbuild`, async (page) => {
    const scale = async () =>
      Number(/scale\((.*)\)/.exec(await page.locator("#canvas > g").getAttribute("transform"))[1]).toFixed(4);
    const first = await scale();
    await press(page, "+");
    const zoomed = await scale();
    assert.notEqual(zoomed, first);
    await press(page, "]");
    await page.reload();
    await settled(page);
    assert.equal(await scale(), zoomed);
    await press(page, "f");
    assert.doesNotMatch(page.url(), /view=/);
  }));

test("a node is coloured by all its contexts, however few are drawn", () =>
  visit(`${large}/graph?stage=postbuild&max_nodes=2`, async (page) => {
    assert.deepEqual(await nodeNames(page, ".both"), ["make"]);
    await page.goto(`${large}/graph?stage=postbuild&function=user7`);
    await settled(page);
    assert.deepEqual([await nodeNames(page, ".both"), await nodeNames(page, ".cold")], [["make"], ["user7"]]);
  }));

test("the panel gives the reason for a lit context, however light that is", async () => {
  const [miss] = (await api(large, "/contexts?outcome=missed")).items;
  await visit(`${large}/graph?context=${miss.id}`, async (page) => {
    await page.locator(".panel").getByText(miss.reason).waitFor();
    assert.deepEqual(await texts(page.locator(".siblings [aria-pressed=true]")), ["Indirect call 20 B"]);
  });
});

test("the selection follows its context to the clone, and back", () =>
  visit(`${job}/graph?stage=postbuild`, async (page) => {
    const [hinted] = (await api(job, "/contexts?outcome=hinted")).items;
    await page.getByRole("button", { name: /^store/ }).click();
    await page.locator(".node.selected").waitFor();
    await page.goto(page.url().replace(/context=\d+/, `context=${hinted.id}`));
    await click(page, "Final plan");
    assert.deepEqual(await nodeNames(page, ".selected.lit"), ["store #1"]);
    await click(page, "Built");
    assert.deepEqual(await nodeNames(page, ".selected.lit"), ["store"]);
  }));

test("both downloads have the nodes that are drawn, those of the lit context too", async () => {
  const [miss] = (await api(large, "/contexts?outcome=missed")).items;
  await visit(`${large}/graph?stage=cloned&max_nodes=5&context=${miss.id}`, async (page) => {
    const saved = async (/** @type {string} */ name) => {
      const [download] = await Promise.all([page.waitForEvent("download"), click(page, name)]);
      return text(await download.createReadStream());
    };
    const counts = async () => [
      await page.locator(".node").count(),
      (await saved("SVG")).match(/class="node /g).length,
      (await saved("DOT")).match(/fillcolor/g).length,
    ];
    assert.deepEqual(await counts(), [7, 7, 7]);
    assert.match(await saved("DOT"), /▶ indirect call/);
    await click(page, "Clear");
    await page.getByText("Legend").waitFor();
    await settled(page);
    assert.deepEqual(await counts(), [5, 5, 5]);
  });
});
