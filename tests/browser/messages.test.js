// Messages speak to someone in a browser.

import assert from "node:assert/strict";
import { utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import { click, press, scratchFolder, serve, submit, texts, visit } from "./harness.js";
import { crossed, file, mail } from "./inputs.js";

const server = await serve();

/**
 * Checks the one error on the page.
 * @param {import("playwright-core").Page} page
 * @param {RegExp} expected
 */
async function assertAlert(page, expected) {
  await page.getByRole("alert").filter({ hasText: expected }).waitFor();
  assert.doesNotMatch((await texts(page.getByRole("alert"))).join(), /curl|\/v1|\/docs|Authorization|DELETE/);
}

/**
 * @param {import("playwright-core").Page} page
 * @param {Parameters<import("playwright-core").Locator["setInputFiles"]>[0]} files
 */
async function choose(page, files) {
  await click(page, "New job");
  await page.getByLabel("Files", { exact: true }).setInputFiles(files);
}

test("an empty file", () =>
  visit(
    `${server}/`,
    async (page) => {
      await choose(page, file("empty.yaml", ""));
      await click(page, "Analyze");
      await assertAlert(page, /Choose a file that is not empty/);
    },
    /status of 400/,
  ));

test("an upload without a token", async () =>
  visit(
    `${await serve("--write-token", "the-writing-token")}/`,
    async (page) => {
      await click(page, "New job");
      await assertAlert(page, /Press Token in the top bar/);
      await press(page, "Escape");
      await page.getByRole("banner").getByRole("button", { name: "Token" }).waitFor();
    },
    /status of 401/,
  ));

test("a job that is gone", () =>
  visit(
    `${server}/#/jobs/00000000-0000-7000-8000-000000000000`,
    (page) => assertAlert(page, /may have been deleted/),
    /status of 404/,
  ));

test("a file that has changed since it was chosen", () =>
  visit(
    `${server}/`,
    async (page) => {
      const path = join(await scratchFolder(), "run.yaml");
      await writeFile(path, mail.buffer);
      await choose(page, path);
      await page.getByRole("button", { name: "Remove run.yaml" }).waitFor();
      await writeFile(path, `${mail.buffer}\n# Again.\n`);
      await utimes(path, 0, 0);
      await click(page, "Analyze");
      await assertAlert(page, /run.yaml.*has changed or moved since you chose it/);
    },
    /ERR_UPLOAD_FILE_CHANGED/,
  ));

test("a download that the job cannot have is not offered, and one that fails says why", async () => {
  const job = await submit(server, [crossed]);
  await visit(
    job,
    async (page) => {
      await click(page, "Download");
      assert.deepEqual((await texts(page.locator(".menu > *"))).slice(3), [
        "Whole graph, for Graphviz",
        "This job has no heap profile to export.",
      ]);
      await fetch(job.replace("#", "v1"), { method: "DELETE" });
      await click(page, "Plan");
      await assertAlert(page, /may have been deleted/);
    },
    /status of 404/,
  );
});
