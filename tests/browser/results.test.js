// The views of a finished job.

import assert from "node:assert/strict";
import { test } from "node:test";

import { click, nodeNames, press, serve, settled, submit, texts, visit } from "./harness.js";
import { HOSTILE, busyMail, contextual, crossed, laterMail, mail, profile, target } from "./inputs.js";

const server = await serve();
const job = await submit(server, [mail]);

test("from an upload to the graph, a miss and a diff, a hostile name stays text", () =>
  visit(`${server}/`, async (page) => {
    await click(page, "New job");
    await page.getByLabel("Files", { exact: true }).setInputFiles({ ...laterMail, name: `${HOSTILE}.yaml` });
    await page.getByLabel("Labels").fill(`who=${HOSTILE}`);
    await click(page, "Analyze");
    await page.getByText("57.1% of the cold memory gets a cold hint").waitFor();
    assert.deepEqual(await texts(page.locator("h1, .chip")), [`${HOSTILE}.yaml`, `who=${HOSTILE}`]);

    await click(page, "Graph");
    assert.deepEqual(await nodeNames(page, ".clone"), ["allocate #1", "copy_text #1", "store #1"]);
    await click(page, "Built");
    assert.deepEqual(await nodeNames(page, ".clone"), []);
    assert.deepEqual(await nodeNames(page, ".both.call"), [HOSTILE, "copy_text", "store"]);

    await click(page, "Overview");
    await page.locator(".context summary").click();
    await page.locator(".detail").getByText("Make the call direct").waitFor();
    assert.deepEqual(await texts(page.locator(".stack li > :first-child")), [
      "allocate",
      "copy_text",
      HOSTILE,
      "render",
      "main",
    ]);
    await click(page, "Show in the graph");
    assert.deepEqual(await nodeNames(page, ".lit"), [HOSTILE, "allocate", "copy_text", "indirect call"]);

    await click(page, "Compare");
    await page.locator(`a[href$="base=${job.split("/").at(-1)}"]`).click();
    await page.getByRole("heading", { name: "The base’s plan still holds", exact: true }).waitFor();
    assert.deepEqual(await texts(page.locator(".context summary")), [
      `+2.0 MB Indirect call allocate ← copy_text ← ${HOSTILE} ← render ← main`,
    ]);
  }));

test("the overview has the ledger as one bar, both planners and the warnings", () =>
  visit(job, async (page) => {
    const [hinted, missed] = await page.locator(".bar a").evaluateAll((parts) => parts.map((part) => part.offsetWidth));
    assert.equal(Math.round((10 * hinted) / missed), 40);
    assert.deepEqual(await texts(page.getByRole("row", { name: /^(Hinted \d|Clones)/ })), [
      "Hinted 4.1 MB 4.1 MB",
      "Clones 3 3",
    ]);
    const { warnings } = await (await fetch(`${job.replace("#", "v1")}/report`)).json();
    assert.ok(warnings.length > 0);
    for (const { remedy } of warnings) await page.getByRole("note").getByText(remedy).waitFor();
    await click(page, "Indirect call");
    assert.deepEqual(await texts(page.locator(".context .amount")), ["1.0 MB"]);
  }));

test("a link's job shows its promise and growth, and leads to the job of its profile", async () => {
  const lender = await submit(server, [profile], { query: "cold_lifetime=auto&cold_density=auto" });
  const query = `target=${target.name}&profile_job=${lender.split("/").at(-1)}`;
  await visit(await submit(server, [target], { query }), async (page) => {
    for (const text of ["asked for with the cold hint", "Code growth", "cold_density is"])
      await page.getByText(text).first().waitFor();
    await click(page, "Its profile");
    assert.equal(page.url(), lender);
  });
});

test("lists filter by outcome, and an open row is in the URL", () =>
  visit(`${job}/allocations`, async (page) => {
    assert.match((await texts(page.locator("tbody tr"))).join(), /^allocate .* 5.1 MB 4.1 MB 1.0 MB 10.0 MB 5 Graph$/);
    await page.locator("a.job").click();
    await settled(page);
    assert.equal(await page.locator(".context").count(), 5);
    await page.getByLabel("Outcome").selectOption("hinted");
    await settled(page);
    await page.locator(".context summary").click();
    await page.waitForURL(/open=/);
    await page.reload();
    await page.locator(".stack").getByText("keep_for_audit").waitFor();
  }));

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

test("search marks what is drawn, and asks the server for what is not", () =>
  visit(`${job}/graph?max_nodes=4`, async (page) => {
    await press(page, "/");
    await page.keyboard.type("ALLOC");
    assert.equal((await nodeNames(page, ".match")).length, 1);
    await page.getByRole("searchbox").fill("as_html");
    await page.getByText("Not drawn").waitFor();
    await press(page, "Enter");
    assert.deepEqual(await nodeNames(page, ".match"), ["as_html"]);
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
    await press(page, "ArrowDown");
    await press(page, "Enter");
    await page.reload();
    assert.equal(await share(HOSTILE), 1);
    assert.deepEqual(await texts(page.locator(".readout code")), [HOSTILE]);
  }));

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

test("a diff says when the old plan now hints hot memory cold", async () =>
  visit(`${await submit(server, [busyMail])}/diff?base=${job.split("/").at(-1)}`, async (page) => {
    assert.deepEqual(await texts(page.locator(".answer h2")), ["The base’s plan hints 4.1 MB of hot memory cold"]);
    assert.deepEqual(await texts(page.locator(".context .tag")), ["cold → notcold"]);
    await page.getByRole("button", { name: "Clones lost" }).click();
    assert.deepEqual((await texts(page.locator("td .trail"))).sort(), ["allocate", "copy_text", "store"]);
    await click(page, "Swap");
    assert.deepEqual(await texts(page.locator(".answer h2")), ["The base’s plan misses 4.1 MB that a new plan hints"]);
  }));

test("a diff never says that a plan holds on another program", async () =>
  visit(`${await submit(server, [crossed])}/diff?base=${job.split("/").at(-1)}`, async (page) => {
    const [answer] = await texts(page.locator(".answer h2"));
    assert.match(answer, /^The base’s plan is for another program/);
  }));

test("a diff marks a flip at a threshold as noise", async () => {
  const earlier = await submit(server, [mail], { query: "cold_lifetime=300" });
  const later = await submit(server, [mail], { query: "cold_lifetime=330" });
  await visit(`${later}/diff?base=${earlier.split("/").at(-1)}`, async (page) => {
    assert.deepEqual(await texts(page.locator(".context .tag")), Array(2).fill("cold → notcold noise"));
  });
});

test("a contextual profile has its decisions, and its tree before and after them", async () =>
  visit(await submit(server, contextual), async (page) => {
    assert.deepEqual(await texts(page.locator("tbody tr")), ["1 inline 1 0 2 1 1 0", `2 inline ${HOSTILE} 0 4 0 0 0`]);
    await click(page, "Context tree");
    assert.deepEqual(await texts(page.locator("tbody tr")), ["1 root 10 10 18446744073709551615", "4 1 3 3"]);
    await click(page, "Before the decisions");
    assert.deepEqual(await texts(page.locator(".branch")), ["1", "2", "4"]);
    await click(page, "Callees of 2");
    assert.deepEqual(await texts(page.locator(".branch")), ["1", "2"]);
  }));
