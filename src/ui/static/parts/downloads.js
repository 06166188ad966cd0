// Saving a job's results.

import { apiUrl, request, token } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { shortId } from "../lib/format.js";
import { showError } from "./dialog.js";

/**
 * A plain link, unless a token must go with it, which a link cannot send.
 * @param {Api.Job} job
 * @param {string} route
 * @param {string} text
 * @param {Query} query
 */
export function downloadLink(job, route, text, query = {}) {
  const url = apiUrl(`jobs/${job.id}/${route}`, query);
  const download = `${shortId(job)}-${route}${route.includes(".") ? "" : ".json"}`;
  const save = async () => {
    const href = URL.createObjectURL(await (await request("GET", url)).blob());
    h("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  const link = h("a", { href: url, download }, text);
  link.onclick = (event) => {
    if (token() === null) return;
    event.preventDefault();
    save().catch(showError);
  };
  return link;
}

/**
 * @param {Api.Job} job
 * @param {Record<string, string>} routes What each is called.
 */
export function downloadMenu(job, routes) {
  const links = Object.entries(routes).map(([route, text]) => downloadLink(job, route, text));
  const menu = h("div", { id: "downloads", class: "menu", popover: true }, links);
  const opener = h("button", { type: "button", popovertarget: menu.id }, "Download");
  opener.onclick = () => {
    const { bottom, right } = opener.getBoundingClientRect();
    menu.style.inset = `${bottom + 4}px ${document.documentElement.clientWidth - right}px auto auto`;
  };
  menu.onclick = () => menu.hidePopover();
  return [opener, menu];
}
