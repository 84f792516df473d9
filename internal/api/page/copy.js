// Buttons that put text on the clipboard.
import { h, redraw } from "./dom.js";
import { second } from "./time.js";

let last = {}; // {id, outcome} of the button that was just pressed
let timer;

// copyButton copies what text returns, which may be a promise.
export function copyButton(id, label, description, text) {
  async function onclick() {
    try {
      last = { id, outcome: await copy(await text()) };
    } catch (error) {
      last = { id, outcome: `Not copied: ${error.message}` };
    }
    clearTimeout(timer);
    timer = setTimeout(forget, 3 * second);
    redraw();
  }
  return h("button.plain", { key: id, id: `copy-${id}`, title: description, "aria-live": "polite", onclick }, last.id === id ? last.outcome : label);
}

function forget() {
  last = {};
  redraw();
}

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    copyBySelection(text); // a page served over plain HTTP has no navigator.clipboard
  }
  return "Copied";
}

function copyBySelection(text) {
  const focused = document.activeElement;
  const field = Object.assign(document.createElement("textarea"), { value: text, className: "hidden", readOnly: true });
  document.body.append(field);
  field.select();
  const copied = document.execCommand("copy");
  field.remove();
  focused.focus();
  if (!copied) throw new Error("the browser refused");
}
