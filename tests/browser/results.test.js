// The views of a finished job.

import assert from "node:assert/strict";
import { test } from "node:test";

import { api, click, isInSight, nodeNames, serve, settled, submit, texts, visit } from "./harness.js";
import { HOSTILE, busyMail, crossed, laterMail, mail, profile, program, target, wide } from "./inputs.js";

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
    const { warnings } = await api(job, "/report");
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

test("a link to an open row scrolls to it, on whichever page it is, and Back keeps the place", async () => {
  const many = await submit(server, [wide]);
  const { items } = await api(many, "/contexts?limit=1000");
  await visit(`${many}/contexts?open=${items[95].id}`, async (page) => {
    assert.ok(await isInSight(page.locator(".context[open]")));
    await page.evaluate(() => scrollBy(0, -40));
    const place = await page.evaluate(() => scrollY);
    await click(page, "Show in the graph");
    await page.goBack();
    await settled(page);
    assert.ok(place > 500);
    assert.equal(await page.evaluate(() => scrollY), place);
    await click(page, "First page");
    assert.equal((await texts(page.locator(".amount")))[0], "9.0 MB");
  });
});

test("a plan that passes the ceiling shows the wrongly cold bytes that it pays", async () => {
  const mixed = program("mixed.json", [
    "main > f cold 100",
    "main#2 > f cold 60",
    "main#2 > f notcold 40",
    "main#3 > f notcold 900",
  ]);
  await visit(await submit(server, [mixed], { query: "min_cold_percent=50" }), async (page) => {
    const [planners] = await texts(page.locator(".card", { hasText: "Of the ceiling" }));
    assert.match(planners, /160.0%.* passes the ceiling by 60 B, and pays with 40 B wrongly cold/);
    assert.doesNotMatch(planners, /No plan can/);
    await click(page, "Sweep");
    await page.getByRole("button", { name: "160.0% of the ceiling, and 40 B wrongly cold" }).waitFor();
    await page.getByText("A plan passes 100% of it by also hinting").waitFor();
  });
});

test("the runtime's own bytes are explained, an upper bound is called one, and an older report has neither", () =>
  visit(job, async (page) => {
    const showWith = async (/** @type {object} */ keys) => {
      const report = await api(job, "/report");
      await page.route(/report/, (route) =>
        route.fulfill({ json: { ...report, ledger: { ...report.ledger, ...keys } } }),
      );
      await page.reload();
      await settled(page);
      return (await texts(page.locator(".ledger :is(h2, .footnote)"))).join(" ");
    };
    assert.match(await showWith({ runtime_bytes: 72_704 }), /^Up to 80.0% .* 72.7 kB more is cold, .* upper bound/);
    const older = await showWith({ runtime_bytes: undefined, is_upper_bound: undefined });
    assert.equal(older, "80.0% of the cold memory gets a cold hint");
  }));

test("every outcome of the API has a name in the filter", () =>
  visit(`${job}/contexts`, async (page) => {
    const { remedy } = await api(job, "/contexts?outcome=unheard-of");
    const offered = await page.locator("#outcome option").evaluateAll((all) => all.map((option) => option.value));
    assert.deepEqual(offered.filter(Boolean).sort(), remedy.replace("ask for ", "").split(", ").sort());
  }));

test("the picker of a base shows the options that differ", async () => {
  const other = await submit(server, [mail], { query: "planner=classic&cold_lifetime=7" });
  await visit(`${job}/diff`, async (page) => {
    const row = page.getByRole("row", { name: other.slice(-8) });
    assert.deepEqual(await texts(row.locator(".row code")), [
      "cold_lifetime=7",
      "planner=classic",
      "cold_originals=allow",
    ]);
  });
});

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
