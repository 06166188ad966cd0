// What is round every view: the top bar, the theme and the keys.

import { h } from "../lib/dom.js";
import { openDialog } from "./dialog.js";
import { changeToken } from "./token.js";
import { openUpload } from "./upload.js";
import { button, table } from "./widgets.js";

const THEME = "coldcall.theme";

/** @type {[keys: string, meaning: string][]} */
const KEYS = [
  ["j", "All jobs"],
  ["n", "New job"],
  ["1 … 7", "A job’s tabs"],
  ["r", "Rerun the job"],
  ["/", "Search or filter"],
  ["↑ ↓ Enter", "Choose among the search’s suggestions"],
  ["[ ]", "The graph’s stage before or after"],
  ["+ - f", "Zoom the graph in, out, or to fit"],
  ["← ↑ → ↓", "Pan the graph, or move in the icicle"],
  ["Tab Enter", "Move between rows, nodes and points, and open one"],
  ["Esc", "Close, clear the selection, or zoom out"],
  ["t", "Light or dark"],
];

function showKeys() {
  const caps = (/** @type {string} */ keys) => keys.split(" ").map((key) => (key === "…" ? "… " : h("kbd", {}, key)));
  openDialog(
    "Keys",
    table(
      ["Key", "Action"],
      KEYS.map(([keys, meaning]) => [caps(keys), meaning]),
    ),
  );
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

/** Going back to the system's theme also goes back to following it. */
function switchTheme() {
  if (localStorage.getItem(THEME)) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
  applyTheme();
}

/**
 * A key presses the control that names it in `data-key`.
 * @param {KeyboardEvent} event
 */
function pressKey(event) {
  const { target, key } = event;
  if (!(target instanceof Element) || event.metaKey || event.ctrlKey !== event.altKey) return;
  if (target instanceof SVGElement && target.role === "button" && (key === "Enter" || key === " ")) {
    event.preventDefault();
    target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  }
  if (target.matches("input, select, textarea") || document.querySelector("dialog[open]")) return;
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!(control instanceof HTMLElement)) return;
  event.preventDefault();
  if (control instanceof HTMLInputElement) control.focus();
  else control.click();
}

export function startShell() {
  applyTheme();
  addEventListener("keydown", pressKey);
  const tokenButton = button("Token", changeToken, { class: "quiet", hidden: true });
  const bar = h(
    "header",
    "top",
    h(
      "a",
      { class: "brand", href: "#/" },
      h("img", { src: "ui/icon.svg", alt: "", width: 22, height: 22 }),
      "coldcall",
    ),
    h("a", { class: "button quiet", href: "#/", "data-key": "j" }, "Jobs"),
    h("a", { class: "button quiet", href: "docs" }, "API"),
    h("span", "spacer"),
    tokenButton,
    button("Keys", showKeys, { class: "quiet", "data-key": "?" }),
    button("Theme", switchTheme, { class: "quiet", "data-key": "t" }),
    button("New job", openUpload, { class: "primary", "data-key": "n" }),
  );
  const main = h("main");
  document.body.append(bar, main);
  return { main, tokenButton };
}
