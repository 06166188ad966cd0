// What holds on every page: tokens, the content security policy, themes and keys.

import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { test } from "node:test";

import { behindPrefix, click, press, serve, settled, submit, texts, visit } from "./harness.js";
import { HOSTILE, mail, profile, target } from "./inputs.js";

const server = await serve();
const job = await submit(server, [mail]);

test("a server with tokens asks for one, which then goes with every request", async () => {
  const guarded = await serve("--read-token", "the-reading-token", "--write-token", "the-writing-token");
  const steps = async (/** @type {import("playwright-core").Page} */ page) => {
    const enter = async (/** @type {string} */ token) => {
      await page.getByRole("textbox", { name: "Token", exact: true }).fill(token);
      await press(page, "Enter");
    };
    await enter("a-wrong-token");
    await page.getByText("does not know that token").waitFor();
    await enter("the-reading-token");
    await page.getByText("80.0% of the cold memory").waitFor();

    await click(page, "Download");
    const [download] = await Promise.all([page.waitForEvent("download"), click(page, "Report")]);
    assert.equal((await json(await download.createReadStream())).score.function_clones, 3);

    for (const action of ["New job", "Rerun", "Delete"]) {
      await click(page, action);
      await page.getByRole("dialog").getByText("This token may only read").waitFor();
      assert.deepEqual(await texts(page.getByRole("dialog").locator("input, button")), ["Close"]);
      await press(page, "Escape");
    }
    await click(page, "Token (read only)");
    await enter("the-writing-token");
    await click(page, "New job");
    await page.getByLabel("Files", { exact: true }).setInputFiles({ ...mail, name: "second.yaml" });
    await click(page, "Analyze");
    await page.getByRole("heading", { name: "second.yaml" }).waitFor();
  };
  await visit(await submit(guarded, [mail], { token: "the-writing-token" }), steps, /status of 40[13]/);
});

test("behind a path prefix, every view of a linked target works, and so do uploads and downloads", async () => {
  const home = await behindPrefix(server, "/tools/coldcall");
  const query = `target=${target.name}&cold_lifetime=1&label=app=prefixed`;
  await visit(await submit(home, [profile, target], { query }), async (page) => {
    await page.getByText("asked for with the cold hint").waitFor();
    for (const [tab, selector] of [
      ["Contexts", ".context"],
      ["Allocations", "a.job"],
      ["Graph", ".node.clone"],
      ["Icicle", ".icicle button"],
      ["Sweep", ".chart circle"],
      ["Compare", "a.job"],
    ]) {
      await click(page, tab);
      await page.locator(selector).first().waitFor();
    }
    await click(page, "Download");
    await Promise.all([page.waitForEvent("download"), click(page, "Edits to the target")]);
    await press(page, "r");
    await click(page, "Rerun");
    await page.getByText("This is a trial").waitFor();
    await click(page, "app=prefixed");
    await page.getByText("Hinted bytes over time").waitFor();
    assert.ok(page.url().startsWith(`${home}/#/`));
  });
});

test("the browser refuses to parse text as markup, and inline styles", () =>
  visit(
    job,
    async (page) => {
      const parse = page.evaluate((text) => void (document.body.innerHTML = text), HOSTILE);
      await assert.rejects(parse, /TrustedHTML/);
      await assert.rejects(page.addStyleTag({ content: "body { display: none }" }), /Content Security Policy/);
    },
    /TrustedHTML|Content Security Policy/,
  ));

test("a file that has not changed is not sent again", async () => {
  const tag = (await fetch(`${server}/ui/app.js`)).headers.get("etag");
  const status = async (/** @type {string} */ path) =>
    (await fetch(server + path, { headers: { "if-none-match": tag } })).status;
  assert.deepEqual([await status("/ui/app.js"), await status("/"), await status("/ui/types.d.ts")], [304, 200, 404]);
});

test("the theme follows the system until it is switched, and then lasts", () =>
  visit(job, async (page) => {
    const isDark = () =>
      page.locator("html").evaluate((root) => parseInt(getComputedStyle(root).backgroundColor.slice(4)) < 128);
    assert.equal(await isDark(), false);
    await page.emulateMedia({ colorScheme: "dark" });
    assert.equal(await isDark(), true);
    await press(page, "t");
    await page.reload();
    await settled(page);
    assert.equal(await isDark(), false);
  }));

test("keys reach every tab, select a node, and are left alone in a text box", () =>
  visit(job, async (page) => {
    const tabs = ["Overview", "Contexts", "Allocations", "Graph", "Icicle", "Sweep", "Compare"];
    for (const [index, tab] of tabs.entries()) {
      await press(page, String(index + 1));
      assert.equal(await page.title(), `${tab} · mail.yaml · coldcall`);
    }
    await press(page, "4");
    await page.locator("#canvas").focus();
    await press(page, "Tab");
    await press(page, "Enter");
    await page.locator(".node.selected").waitFor();
    await press(page, "/");
    await press(page, "j");
    assert.match(page.url(), /graph\?.*search=j/);
  }));

test("a URL that names nothing says so", () =>
  visit(
    `${job}/graph?stage=unheard-of`,
    async (page) => {
      await page.getByRole("alert").getByText("There is no stage").waitFor();
      await page.goto(`${server}/#/jobs/00000000-0000-7000-8000-000000000000`);
      await page.getByRole("alert").getByText("There is no job").waitFor();
      await page.goto(`${server}/#/elsewhere`);
      await page.getByText("There is no such page").waitFor();
    },
    /status of 4\d\d/,
  ));
