// The list of jobs, and a job's life from its upload to its deletion.

import assert from "node:assert/strict";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { click, press, serve, settled, submit, texts, visit } from "./harness.js";
import { HOSTILE, file, laterMail, mail } from "./inputs.js";

const server = await serve();

test("files and folders that are dropped on the page become a job", (context) =>
  visit(`${server}/`, async (page) => {
    const folder = await mkdtemp(join(tmpdir(), "coldcall-drop-"));
    context.after(() => rm(folder, { recursive: true }));
    await mkdir(join(folder, "runs/monday"), { recursive: true });
    await writeFile(join(folder, "runs/monday/nested.yaml"), mail.buffer);
    await writeFile(join(folder, "loose.yaml"), laterMail.buffer);

    await page.getByText("Drop a heap profile anywhere").waitFor();
    const input = await page.context().newCDPSession(page);
    const data = { items: [], files: [join(folder, "loose.yaml"), join(folder, "runs")], dragOperationsMask: 1 };
    for (const type of ["dragEnter", "dragOver", "drop"]) {
      await input.send("Input.dispatchDragEvent", { type, x: 600, y: 600, data });
    }
    await page.getByRole("dialog").getByText("2 files").waitFor();
    assert.deepEqual(await texts(page.locator(".files code")), ["loose.yaml", "nested.yaml"]);
    await page.getByLabel("Cold lifetime").fill("1000");
    await click(page, "Analyze");
    await page.getByText(/None of the .* is cold/).waitFor();
    await click(page, "Graph");
    await page.getByText("There is nothing to draw").waitFor();
  }));

test("labels filter the list, which follows new jobs and charts their hinted share", async () => {
  const label = `app=${HOSTILE}&?#`;
  const query = String(new URLSearchParams({ label }));
  await submit(server, [mail], { query });
  await submit(server, [file("other.yaml", mail.buffer.toString())], { query: "label=app=other" });
  await visit(`${server}/`, async (page) => {
    await click(page, label);
    assert.deepEqual(await texts(page.locator(".job > b")), ["mail.yaml"]);
    await submit(server, [laterMail], { query });
    await page.getByText("80.0% → 57.1% in 2 jobs").waitFor();
    await press(page, "/");
    await page.keyboard.type("app=other");
    await press(page, "Enter");
    assert.deepEqual(await texts(page.locator(".job > b")), ["other.yaml"]);
    await page.goBack();
    await page.getByRole("button", { name: "later.yaml: 57.1%" }).click();
    await page.getByRole("heading", { name: "later.yaml" }).waitFor();
  });
});

test("a failed job shows its file, cause and remedy, and can be deleted", async () => {
  const job = await submit(server, [file("notes.txt", "Lunch at noon?")]);
  const { error } = await (await fetch(job.replace("#", "v1"))).json();
  await visit(job, async (page) => {
    for (const text of ["notes.txt", error.cause, error.remedy])
      await page.getByRole("alert").getByText(text).waitFor();
    await click(page, "Delete");
    await click(page, "Delete");
    await page.getByRole("heading", { name: "Jobs" }).waitFor();
    assert.equal((await fetch(job.replace("#", "v1"))).status, 404);
  });
});

test("a refused upload keeps its dialog, and says why", () =>
  visit(
    `${server}/`,
    async (page) => {
      await press(page, "n");
      await page.getByLabel("Files", { exact: true }).setInputFiles(mail);
      await page.getByLabel("Labels").fill("no value");
      await click(page, "Analyze");
      await page.getByRole("dialog").getByRole("alert").getByText("is not key=value").waitFor();
    },
    /status of 400/,
  ));

test("a waiting job's page follows its state, and can cancel it", async () => {
  const idle = await serve("--workers", "0");
  const [first, second] = [await submit(idle, [mail], { wait: 0 }), await submit(idle, [mail], { wait: 0 })];
  await visit(first, async (page) => {
    await page.getByRole("status").getByText("waiting for a worker").waitFor();
    await fetch(`${first.replace("#", "v1")}/cancel`, { method: "POST" });
    await page.locator(".state.cancelled").waitFor();
    await page.goto(second);
    await settled(page);
    await click(page, "Cancel the job");
    await page.locator(".state.cancelled").waitFor();
  });
});
