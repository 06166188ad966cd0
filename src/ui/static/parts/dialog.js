// Modal dialogs.

import { writeRefusal } from "../lib/access.js";
import { fill, h } from "../lib/dom.js";
import { button, errorNotice, faultNotice } from "./widgets.js";

/** @import { Child } from "../lib/dom.js" */

/**
 * Opens a dialog. It closes when `action` has succeeded, and shows why if that fails.
 * If the action `writes` and the token may not, the dialog says only that.
 * @param {string} title
 * @param {Child} body
 * @param {{ text: string, writes?: boolean, run: (values: FormData, closed: AbortSignal) => unknown }} [action]
 * @returns {HTMLDialogElement}
 */
export function openDialog(title, body, action) {
  const refusal = action?.writes && writeRefusal();
  if (refusal) return openDialog(title, faultNotice(refusal));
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
