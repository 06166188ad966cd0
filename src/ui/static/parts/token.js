// Asking for a token.

import { forgetToken, keepToken, token } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { reload } from "../lib/route.js";
import { field, openDialog } from "./dialog.js";
import { button, card } from "./widgets.js";

const fields = () => [
  // The pattern is what a header can hold.
  field(
    "Token",
    h("input", {
      name: "token",
      id: "token",
      type: "password",
      required: true,
      pattern: "[ -~]+",
      autocomplete: "off",
    }),
  ),
  h("label", "check", h("input", { name: "lasting", type: "checkbox" }), "Remember it in this browser"),
];

/** @param {FormData} values */
function use(values) {
  keepToken(String(values.get("token")).trim(), values.has("lasting"));
  reload();
}

/** Stands in for any view that the server refuses to fill. */
export function tokenPage() {
  const refused =
    token() !== null && h("p", { class: "notice error", role: "alert" }, "The server does not know that token.");
  const about = h("p", "muted", "A read token shows everything. A write token also submits, reruns and deletes.");
  const form = h("form", "padded", about, refused, fields(), h("button", "primary", "Continue"));
  form.onsubmit = (event) => {
    event.preventDefault();
    use(new FormData(form));
  };
  return h("div", "narrow", card("This server needs a token", null, form));
}

export function changeToken() {
  const forget = button("Forget the present token", () => {
    forgetToken();
    dialog.close();
    reload();
  });
  const dialog = openDialog("Change the token", [fields(), h("p", {}, forget)], { text: "Use it", run: use });
}
