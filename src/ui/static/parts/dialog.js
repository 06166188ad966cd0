// Modal dialogs.

import { fill, h } from "../lib/dom.js";
import { button, errorNotice } from "./widgets.js";

/** @import { Child } from "../lib/dom.js" */

/**
 * Opens a dialog. It closes when `action` has succeeded, and shows why if that fails.
 * @param {string} title
 * @param {Child} body
 * @param {{ text: string, run: (values: FormData, closed: AbortSignal) => unknown }} [action]
 */
export function openDialog(title, body, action) {
  const dialog = h("dialog", { "aria-label": title });
  const [closing, outcome] = [new AbortController(), h("div")];
  const confirm = h("button", "primary", action?.text);
  // The event `close` comes in a later task, by which time the action may have gone on.
  const close = () => {
    closing.abort();
    dialog.close();
  };
  const buttons = h("footer", {}, button(action ? "Cancel" : "Close", close), action && confirm);
  const form = h("form", {}, h("h2", {}, title), body, outcome, buttons);
  form.onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    fill(outcome);
    try {
      await action?.run(new FormData(form), closing.signal);
      dialog.close();
    } catch (error) {
      fill(outcome, errorNotice(error));
      outcome.scrollIntoView({ block: "nearest" });
    }
    confirm.disabled = false;
  };
  dialog.onclose = () => {
    closing.abort();
    dialog.remove();
  };
  dialog.append(form);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {unknown} error */
export const showError = (error) => void openDialog("That did not work", errorNotice(error));

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [help]
 */
export const field = (label, control, help) =>
  h("label", "field", h("span", {}, label), control, help && h("small", {}, help));
