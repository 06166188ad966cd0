// Shows the view that the URL names. The view before it stays until the new one is ready.

import { learnAccess, writeRefusal } from "./lib/access.js";
import { ApiError, RETRY_PAUSE, isPassing, token } from "./lib/api.js";
import { fill, h, keepingFocus } from "./lib/dom.js";
import { leavePlace, takePlace } from "./lib/place.js";
import { currentRoute, reload } from "./lib/route.js";
import { acceptDrops } from "./parts/files.js";
import { startShell } from "./parts/shell.js";
import { tokenPage } from "./parts/token.js";
import { openUpload } from "./parts/upload.js";
import { button, empty, errorNotice, allFilled } from "./parts/widgets.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";

const { main, tokenButton } = startShell();
let [leaving, shownPage] = [new AbortController(), ""];

/**
 * @param {string} path
 * @param {Visit} visit
 */
async function view(path, visit) {
  if (path === "") return jobsView(visit);
  const [, id, tab = ""] = /^jobs\/([\w-]+)(?:\/(\w*))?$/.exec(path) ?? [];
  return id ? jobView(id, tab, visit) : empty("There is no such page. ", h("a", { href: "#/" }, "See all jobs"));
}

/**
 * @param {unknown} error
 * @param {AbortSignal} signal
 */
function failure(error, signal) {
  if (isPassing(error)) setTimeout(() => signal.aborted || reload(), RETRY_PAUSE);
  if (error instanceof ApiError && error.fault.code === "unauthorized") return tokenPage();
  return h(
    "div",
    "narrow",
    errorNotice(error),
    h("div", "row", button("Try again", reload), h("a", { href: "#/" }, "See all jobs")),
  );
}

async function show() {
  leavePlace();
  leaving.abort();
  leaving = new AbortController();
  const [{ path, query }, { signal }] = [currentRoute(), leaving];
  main.ariaBusy = "true";
  const viewed = view(path, { query, signal }).catch((error) => failure(error, signal));
  const [content] = await Promise.all([viewed, learnAccess(signal)]);
  if (signal.aborted) return;
  keepingFocus(() => fill(main, content));
  document.body.classList.remove("offline");
  main.querySelector("#token")?.closest("label")?.focus();
  tokenButton.hidden = token() === null && writeRefusal() === null;
  tokenButton.textContent = writeRefusal()?.code === "read_only_token" ? "Token (read only)" : "Token";
  const heading = [main.querySelector("[aria-current=page]"), main.querySelector("h1")].map(
    (part) => part?.textContent,
  );
  document.title = [...heading, "coldcall"].filter(Boolean).join(" · ");
  const page = `${path} ${query.get("cursor")}`;
  if (page !== shownPage) scrollTo(0, 0);
  shownPage = page;
  await allFilled();
  if (signal.aborted) return;
  takePlace();
  main.ariaBusy = null;
}

acceptDrops(openUpload);
addEventListener("tokenrefused", () => (tokenButton.hidden = false));
addEventListener("hashchange", show);
await show();
