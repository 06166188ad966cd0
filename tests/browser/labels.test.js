// A label's page: which jobs count, which failed a gate or are trials, and the links.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import { api, click, press, scratchFolder, serve, settled, shell, submit, texts, visit } from "./harness.js";
import { busyMail, file, mail, profile, program, target } from "./inputs.js";

const server = await serve();
const idOf = (/** @type {string} */ job) => job.split("/").at(-1);

test("a failed gate and a trial stand apart until a writer accepts one", async () => {
  const folder = await scratchFolder();
  for (const { name, buffer } of [mail, busyMail]) await writeFile(join(folder, name), buffer);
  const gate = "--label night=mail --baseline-label night=mail --max-drop-percent 20";
  const ids = await shell(`coldcall submit mail.yaml ${gate}; ! coldcall submit busy.yaml ${gate}`, folder, server);
  await visit(`${server}/#/jobs/${ids.split("\n")[0]}`, async (page) => {
    await press(page, "r");
    await click(page, "Rerun");
    await page.getByRole("status").getByText("Builds pass it over unless it is accepted").waitFor();
    await click(page, "night=mail");
    assert.deepEqual(await texts(page.locator(".jobs .standing")), ["trial", "failed a gate"]);
    assert.deepEqual(await texts(page.locator(".jobs td:last-child")), ["Accept", "Accept", "Current"]);
    assert.deepEqual(await texts(page.locator(".current .value")), ["mail.yaml", "mail.yaml"]);
    assert.equal(await page.locator("circle.apart").count(), 2);

    await page.getByRole("row", { name: "busy.yaml" }).getByRole("button", { name: "Accept" }).click();
    await page.getByRole("dialog").getByText("The hinted bytes fell").waitFor();
    await click(page, "Accept");
    await page.getByText("4.1 MB → 0 B in 2 jobs").waitFor();
    assert.deepEqual(await texts(page.locator(".current .value")), ["busy.yaml", "busy.yaml"]);
  });
});

test("a collapse to nothing cold is a drop, and is told from a job that has everything hinted", async () => {
  const whole = file("whole.yaml", mail.buffer.toString());
  await submit(server, [whole], { query: "label=app=collapse&cold_lifetime=0&cold_density=1e9" });
  await submit(server, [mail], { query: "label=app=collapse&cold_lifetime=1e6" });
  await visit(`${server}/#/?label=app=collapse`, async (page) => {
    assert.deepEqual(await texts(page.locator(".jobs td:nth-child(4)")), ["Nothing is cold", "100% of 10.0 MB"]);
    await page.getByText("10.0 MB → 0 B in 2 jobs").waitFor();
    await settled(page);
    const [before, after] = await page
      .locator(".chart circle")
      .evaluateAll((all) => all.map((it) => it.cy.baseVal.value));
    const zero = Number(await page.locator(".chart .grid").first().getAttribute("y1"));
    assert.equal(after, zero);
    assert.ok(before < zero / 2);
  });
});

test("a job from before there were headlines is charted from its report", async () => {
  for (const bytes of [700, 300])
    await submit(server, [program("old.json", [`main > f cold ${bytes}`])], { query: "label=app=old" });
  await visit(`${server}/`, async (page) => {
    await page.route(/v1\/jobs\?/, async (route) => {
      const answer = await (await route.fetch()).json();
      await route.fulfill({ json: { ...answer, jobs: answer.jobs.map((job) => ({ ...job, headline: null })) } });
    });
    await page.goto(`${server}/#/?label=app=old`);
    await page.getByText("700 B → 300 B in 2 jobs").waitFor();
    await page.unrouteAll({ behavior: "wait" });
  });
});

test("a link is tagged, can be filtered for, and remembers its profile", async () => {
  const lender = await submit(server, [profile], { query: "cold_lifetime=1&label=night=app" });
  const link = await submit(server, [target], {
    query: `target=${target.name}&profile_job=${idOf(lender)}&pending=true`,
  });
  await visit(`${server}/`, async (page) => {
    await click(page, "Links");
    assert.deepEqual(await texts(page.locator(".job > b, .standing")), [target.name, "link", "not shipped"]);
    await fetch(`${link.replace("#", "v1")}/ship`, { method: "POST" });
    await page.locator(".standing", { hasText: /^shipped$/ }).waitFor();

    const { created_at: submitted } = await api(lender);
    await fetch(lender.replace("#", "v1"), { method: "DELETE" });
    await page.goto(link);
    await settled(page);
    const [line] = await texts(page.locator(".lender"));
    assert.match(line, /^Its profile, whose job is gone profdata22-v4.memprofdata .* night=app$/);
    assert.equal((await api(link)).lender.created_at, submitted);
    assert.match((await texts(page.locator(".facts"))).join(), /max_growth 5%, or 256 kB if that is more/);
  });
});
