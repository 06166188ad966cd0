// The list of jobs, and a job's life from its upload to its deletion.

import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";

import { api, click, drop, press, scratchFolder, serve, settled, shell, submit, texts, visit } from "./harness.js";
import { HOSTILE, file, laterMail, mail, profile, target } from "./inputs.js";

const server = await serve();

test("files and folders that are dropped on the page become a job", () =>
  visit(`${server}/`, async (page) => {
    const folder = await scratchFolder();
    await mkdir(join(folder, "runs/monday"), { recursive: true });
    await writeFile(join(folder, "runs/monday/nested.yaml"), mail.buffer);
    await writeFile(join(folder, "loose.yaml"), laterMail.buffer);

    await page.getByText("Drop a recording or a heap profile anywhere").waitFor();
    await drop(page, [join(folder, "loose.yaml"), join(folder, "runs")]);
    await page.getByRole("dialog").getByText("2 files").waitFor();
    assert.deepEqual(await texts(page.locator(".files code")), ["loose.yaml", "nested.yaml"]);
    await page.getByLabel("Cold lifetime").fill("1000");
    await click(page, "Analyze");
    await page.getByText(/None of the .* is cold/).waitFor();
    await click(page, "Graph");
    await page.getByText("There is nothing to draw").waitFor();
  }));

test("labels filter the list, which follows new jobs and charts their hinted bytes", async () => {
  const label = `app=${HOSTILE}&?#`;
  const query = String(new URLSearchParams({ label }));
  await submit(server, [mail], { query });
  await submit(server, [file("other.yaml", mail.buffer.toString())], { query: "label=app=other" });
  await visit(`${server}/`, async (page) => {
    await click(page, label);
    assert.deepEqual(await texts(page.locator(".job > b")), ["mail.yaml"]);
    await submit(server, [laterMail], { query });
    await page.getByText("4.1 MB → 4.1 MB in 2 jobs").waitFor();
    await press(page, "/");
    await page.keyboard.type("app=other");
    await press(page, "Enter");
    assert.deepEqual(await texts(page.locator(".job > b")), ["other.yaml"]);
    await page.goBack();
    await page.getByRole("button", { name: "later.yaml: 4.1 MB" }).click();
    await page.getByRole("heading", { name: "later.yaml" }).waitFor();
  });
});

test("a failed job shows its file, cause and remedy, and can be deleted", async () => {
  const job = await submit(server, [file("notes.txt", "Lunch at noon?")]);
  const { error } = await api(job);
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
      await page.getByLabel("Cold lifetime").fill("soon");
      await click(page, "Analyze");
      await page.getByRole("dialog").getByRole("alert").getByText("Correct it, or leave its box empty").waitFor();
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

test("a dropped folder's stray files are passed over with a warning", () =>
  visit(`${server}/`, async (page) => {
    const folder = await scratchFolder();
    await writeFile(join(folder, "README.txt"), "Lunch at noon?");
    await writeFile(join(folder, "empty.log"), "");
    await writeFile(join(folder, "run.yaml"), mail.buffer);
    await writeFile(join(folder, "compile_commands.json"), '[{"directory": "/b", "file": "a.c"}]');
    await shell("echo 'int a;' | cc -xc -c - -o a.o; ar rc liba.a a.o", folder, server);
    await drop(page, [folder]);
    await page.getByRole("dialog").getByText("6 files").waitFor();
    await click(page, "Analyze");
    await page
      .getByRole("note")
      .getByText(/^Passed over /)
      .waitFor();
    assert.deepEqual(await texts(page.locator("h1")), ["run.yaml"]);
  }));

test("a failed job is rerun with one file removed and another added", async () =>
  visit(await submit(server, [file("notes.txt", "Lunch at noon?")]), async (page) => {
    await click(page, "Rerun with other files or options");
    await click(page, "Remove notes.txt");
    await page.getByLabel("Files", { exact: true }).setInputFiles(mail);
    await click(page, "Rerun");
    await page.getByText("80.0% of the cold memory").waitFor();
    assert.deepEqual(
      (await api(page.url())).files.map(({ name }) => name),
      ["mail.yaml"],
    );
  }));

test("of two files with one name, a rerun leaves out the one that was removed", async () =>
  visit(await submit(server, [mail, { ...laterMail, name: mail.name }]), async (page) => {
    await press(page, "r");
    await page.getByRole("button", { name: "Remove mail.yaml" }).first().click();
    await click(page, "Rerun");
    await page.getByText("57.1% of the cold memory").waitFor();
  }));

test("labels are trimmed, and a rerun can remove one and keeps the options", async () =>
  visit(await submit(server, [mail], { query: "label=app=mail&label=try=1&cold_originals=allow" }), async (page) => {
    await press(page, "r");
    await page.getByLabel("Labels").fill("no value");
    await click(page, "Rerun");
    assert.deepEqual(await texts(page.getByRole("alert")), [
      "The label “no value” is not key=value. Write one on each line, such as branch=main.",
    ]);
    await page.getByLabel("Labels").fill("app=mail\n\n  branch = a=b  ");
    await click(page, "Rerun");
    await page.getByRole("link", { name: "branch=a=b" }).waitFor();
    const { labels, options } = await api(page.url());
    assert.deepEqual([labels, options.cold_originals], [{ app: "mail", branch: "a=b" }, "allow"]);
  }));

test("cancelling a rerun that is on its way leaves no job", async () => {
  const job = await submit(server, [mail], { query: "label=app=cancelled" });
  await visit(job, async (page) => {
    const held = new Promise((resolve) => page.route(/rerun/, resolve));
    await press(page, "r");
    await click(page, "Rerun");
    const route = await held;
    await click(page, "Cancel");
    await Promise.all([page.waitForResponse((response) => response.request().method() === "DELETE"), route.continue()]);
    assert.equal(page.url(), job);
    assert.equal((await api(`${server}/#/jobs?label=app=cancelled`)).jobs.length, 1);
  });
});

test("a job goes by the name of its profile", async () => {
  const renamed = { ...target, name: "profiler.xz" };
  const job = await submit(server, [renamed, { ...profile, name: "app.raw.4711" }], { query: "target=profiler.xz" });
  await visit(job, async (page) => assert.deepEqual(await texts(page.locator("h1")), ["app.raw.4711"]));
});

test("the list recovers when the server is back, also if it was away at first", () =>
  visit(
    `${server}/`,
    async (page) => {
      await page.route(/v1/, (route) => route.abort());
      await page.locator(".offline").waitFor();
      await page.unroute(/v1/);
      await page.locator("body:not(.offline)").waitFor();

      await page.route(/v1/, (route) => route.abort());
      await page.reload();
      await page.getByRole("alert").getByText("The server does not answer").waitFor();
      await page.unroute(/v1/);
      await page.getByRole("heading", { name: "Jobs" }).waitFor();
    },
    /ERR_FAILED/,
  ));
