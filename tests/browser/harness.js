// A real server and a real Chromium for each test file, and pages that fail their test on any error.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { promisify } from "node:util";

import { chromium } from "playwright-core";

/** @import { Locator, Page } from "playwright-core" */
/** @typedef {{ name: string, mimeType: string, buffer: Buffer }} Upload */

const BINARY = process.env.COLDCALL_TEST_BINARY ?? join(import.meta.dirname, "../../target/debug/coldcall");
const PATIENCE = 60_000;

const browser = await chromium.launch({ executablePath: process.env.COLDCALL_TEST_CHROMIUM ?? "/usr/bin/chromium" });
/** @type {(() => Promise<unknown>)[]} */
const cleanups = [() => browser.close()];
after(() => Promise.all(cleanups.map((cleanup) => cleanup())));

/**
 * Starts a server on a free port of loopback, and gives its URL.
 * @param {...string} flags
 * @returns {Promise<string>}
 */
export async function serve(...flags) {
  const data = await mkdtemp(join(tmpdir(), "coldcall-browser-"));
  const words = ["serve", "--listen", "127.0.0.1:0", "--log-format", "json", "--data-dir", data, ...flags];
  const server = spawn(BINARY, words, { stdio: ["ignore", "ignore", "pipe"] });
  await once(server, "spawn");
  const ended = once(server, "close");
  cleanups.push(async () => {
    server.kill("SIGKILL");
    await ended;
    await rm(data, { recursive: true });
  });
  return new Promise((resolve, reject) => {
    let log = "";
    createInterface(server.stderr).on("line", (line) => {
      log += line;
      if (line.includes('"message":"ready"')) resolve(JSON.parse(line).url);
    });
    ended.then(() => reject(new Error(`the server ended: ${log}`)));
  });
}

/**
 * Serves `server` under a path, and nothing outside it. Gives the URL of that path.
 * @param {string} server
 * @param {string} prefix
 */
export async function behindPrefix(server, prefix) {
  const proxy = createServer((asked, answer) => {
    if (!asked.url.startsWith(`${prefix}/`)) return void answer.writeHead(404).end();
    const settings = { method: asked.method, headers: { ...asked.headers, "x-forwarded-prefix": prefix } };
    const pass = (response) => response.pipe(answer.writeHead(response.statusCode, response.headers));
    asked.pipe(request(server + asked.url.slice(prefix.length), settings, pass).on("error", () => answer.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  cleanups.push(async () => proxy.close().closeAllConnections());
  return `http://127.0.0.1:${proxy.address().port}${prefix}`;
}

/**
 * Runs commands that must succeed, and gives what they print. `coldcall` calls `server`, and `$ROOT` is the repository.
 * @param {string} script
 * @param {string} folder
 * @param {string} server
 */
export async function shell(script, folder, server) {
  const env = { ...process.env, BINARY, COLDCALL_SERVER: server, ROOT: join(import.meta.dirname, "../..") };
  const commands = `coldcall() { "$BINARY" "$@"; }\n${script}`;
  return (await promisify(execFile)("bash", ["-ec", commands], { cwd: folder, env })).stdout;
}

/**
 * Submits a job behind the dashboard's back, and gives the URL of its page.
 * @param {string} server
 * @param {Upload[]} files
 * @param {{ query?: string, token?: string, wait?: number }} options
 */
export async function submit(server, files, { query = "", token = "", wait = PATIENCE / 1000 } = {}) {
  const [body, headers] = [new FormData(), { authorization: `Bearer ${token}` }];
  files.forEach((file) => body.append("file", new Blob([file.buffer]), file.name));
  const answer = await fetch(`${server}/v1/jobs?${query}`, { method: "POST", body, headers });
  assert.equal(answer.status, 202);
  const { id } = await answer.json();
  await (await fetch(`${server}/v1/jobs/${id}?wait=${wait}`, { headers })).json();
  return `${server}/#/jobs/${id}`;
}

/**
 * Runs `steps` on a new page. Whatever it logs, throws, alerts or asks of another server fails the test.
 * @param {string} url
 * @param {(page: Page) => Promise<void>} steps
 * @param {RegExp} [expected] What the console may say, since Chromium logs each refused request.
 */
export async function visit(url, steps, expected) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 860 } });
  const page = await context.newPage();
  page.setDefaultTimeout(PATIENCE);
  /** @type {string[]} */
  const faults = [];
  const isOurs = (/** @type {string} */ other) => new URL(other).origin === new URL(url).origin;
  page.on("console", (message) => expected?.test(message.text()) || faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("request", (request) => isOurs(request.url()) || faults.push(`asked for ${request.url()}`));
  page.on("dialog", (dialog) => (faults.push(`alerted ${dialog.message()}`), dialog.dismiss()));
  try {
    await page.goto(url);
    await settled(page);
    await steps(page);
  } finally {
    await context.close();
    assert.deepEqual(faults, []);
  }
}

/**
 * Waits until the view is shown whole.
 * @param {Page} page
 */
export async function settled(page) {
  // A change of URL is handled in a later task.
  await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
  await page.locator("body:not(:has([aria-busy])) main > *").first().waitFor();
  // Charts and graphs are placed once they know their size.
  await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
  assert.equal(await page.locator("main img").count(), 0, "users' text became markup");
}

/**
 * Clicks the link or button with this name, and waits for what it leads to.
 * @param {Page} page
 * @param {string} name
 */
export async function click(page, name) {
  const named = { name, exact: true };
  await page.getByRole("link", named).or(page.getByRole("button", named)).last().click();
  await settled(page);
}

/**
 * @param {Page} page
 * @param {string} key
 */
export async function press(page, key) {
  await page.keyboard.press(key);
  await settled(page);
}

/**
 * What the user reads in each match, with single spaces.
 * @param {Locator} locator
 */
export const texts = async (locator) => (await locator.allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());

/**
 * The names on the graph's nodes that match `selector`, sorted.
 * @param {Page} page
 * @param {string} selector
 */
export const nodeNames = async (page, selector = "") =>
  (await page.locator(`.node${selector} .name`).allTextContents()).sort();

/**
 * The JSON of a job, or of one of its results.
 * @param {string} job The URL of its page.
 * @param {string} route
 */
export const api = async (job, route = "") => (await fetch(job.replace("#", "v1") + route)).json();

/**
 * Types into the search for functions.
 * @param {Page} page
 * @param {string} text
 */
export async function search(page, text) {
  await page.getByRole("searchbox").fill(text);
  await settled(page);
}

/**
 * Whether all of an element is on the screen.
 * @param {Locator} locator
 */
export const isInSight = (locator) =>
  locator.evaluate((element) => {
    const { left, top, right, bottom, width } = element.getBoundingClientRect();
    return width > 0 && left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
  });

/**
 * @param {Page} page
 * @param {string[]} selectors
 */
export async function assertInSight(page, selectors) {
  await settled(page);
  for (const selector of selectors) {
    const element = page.locator(selector).first();
    // Only the page itself may be scrolled, and only downwards.
    await element.evaluate((own) => scrollBy(0, own.getBoundingClientRect().top - 100));
    assert.ok(await isInSight(element), `${selector} at ${page.url()}`);
  }
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${page.url()} is too wide`);
}

/**
 * Drops files and folders of the disk on the page.
 * @param {Page} page
 * @param {string[]} files
 */
export async function drop(page, files) {
  const input = await page.context().newCDPSession(page);
  const data = { items: [], files, dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await input.send("Input.dispatchDragEvent", { type, x: 600, y: 600, data });
  }
}

/** A folder that is removed when the test file ends. */
export async function scratchFolder() {
  const folder = await mkdtemp(join(tmpdir(), "coldcall-files-"));
  cleanups.push(() => rm(folder, { recursive: true }));
  return folder;
}
