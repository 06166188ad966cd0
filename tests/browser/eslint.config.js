// Run from the repository's root, which the patterns start from.

import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

export default [
  { ignores: ["**/vendor/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": ["error", { destructuring: "all" }], "no-var": "error" } },
  {
    files: ["src/ui/**"],
    languageOptions: { globals: { ...globals.browser, trustedTypes: "readonly" } },
    rules: {
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message: "Use lib/dom.js." }))],
    },
  },
  // Tests hand functions to the browser.
  { files: ["tests/browser/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
