// What changed, and the slider that shows any past moment.
import { h } from "./dom.js";
import { clock, empty, look, objectLink, panel } from "./parts.js";
import { amended, replace } from "./route.js";

export const timeline = {
  title: "Timeline",
  load: async () => ({}),
  show: (_, route, changes) => [
    h("div.heading", {}, h("h1", {}, route.cluster ? `Timeline of ${route.cluster}` : "Timeline")),
    panel("Latest changes", "Choose a time to see the fleet as it was then", changeList(changes, { withCluster: !route.cluster, inFull: true })),
  ],
};

// stateOf returns the state that a change led to, if it names one.
function stateOf(change) {
  if (change.action === "invalid" || change.summary === "resolved") return change.action === "invalid" ? "invalid" : "resolved";
  const field = change.fields?.find((f) => ["verdict", "state", "status", "severity"].includes(f.path));
  return field?.new ?? change.summary.match(change.kind === "finding" ? /^(\w+):/ : /^(?:verdict|state|status)=(\w+)/)?.[1];
}

function lookOfChange(change) {
  const state = stateOf(change);
  return state && look(state).sign !== "?" ? look(state) : { tone: "muted", sign: "·" };
}

// changeList shows the latest changes, newest first. null means not loaded yet.
export function changeList(changes, { most = Infinity, withCluster, inFull }) {
  if (!changes) return empty("Loading…");
  if (!changes.length) return empty("No changes.");
  return h("ol.rows.changes", { class: inFull && "full" }, changes.slice(-most).reverse().map((c) => {
    const { tone, sign } = lookOfChange(c);
    const gone = c.action === "deleted" || c.kind === "finding" || c.kind === "write";
    const summary = (c.action === "changed" || c.summary === "resolved" ? "" : `${c.action} `) + c.summary.replaceAll(" -> ", " → ");
    return h("li", { key: `${c.sequence} ${c.time}` },
      h("a.when", { href: amended({ at: c.time }), title: "Show this moment" }, clock(c.time)),
      h("span.mark", { class: tone, "aria-hidden": "true" }, sign),
      h("div", {},
        h("span.dim", {}, `${c.kind} `), gone ? c.name : objectLink(c.cluster, c.kind, c.name), withCluster && h("span.dim", {}, ` in ${c.cluster}`),
        h("p", { title: summary }, summary)));
  }));
}

// sliderSteps is how many positions the slider has. The last one is the present.
const sliderSteps = 1000;

// timeBar spans from the first stored event to now, with a mark for each recent change.
export function timeBar(route, history, now, slide) {
  const start = Math.min(+new Date(history.start ?? now), now - 10_000);
  const position = (time) => Math.min(1, Math.max(0, (new Date(time) - start) / (now - start) || 0));
  const timeAt = (step) => (+step === sliderSteps ? "" : new Date(start + (step / sliderSteps) * (now - start)).toISOString());
  const at = route.at ? +new Date(route.at) : Infinity;
  const before = history.items.findLast((c) => new Date(c.time) < at);
  const after = history.items.find((c) => new Date(c.time) > at);
  const button = (text, label, disabled, target) =>
    h("button", { title: label, "aria-label": label, "aria-disabled": disabled && "true", onclick: () => disabled || replace({ at: target }) }, text);

  return [
    button("‹", "The change before", !before, before?.time),
    button("›", "The change after", !route.at, after?.time ?? ""),
    h("span.dim", {}, clock(start)),
    h("div.track", {},
      h("div.ticks", { "aria-hidden": "true" }, history.items.map((c) => h("i", { class: lookOfChange(c).tone, "--at": position(c.time).toFixed(3) }))),
      h("input", {
        id: "slider", type: "range", min: 0, max: sliderSteps, "aria-label": "The moment shown",
        "aria-valuetext": route.at ? clock(route.at) : "now",
        value: route.at ? Math.min(sliderSteps - 1, Math.round(position(route.at) * sliderSteps)) : sliderSteps,
        oninput: (event) => slide(timeAt(event.target.value)),
      })),
    h("input", {
      id: "moment", type: "datetime-local", step: 1, "aria-label": "Go to a moment",
      value: document.activeElement.id === "moment" ? document.activeElement.value : localInput(route.at || now),
      onchange: (event) => event.target.value && slide(new Date(event.target.value).toISOString()),
    }),
    button("Now", "Go live", !route.at, ""),
  ];
}

function localInput(time) {
  const date = new Date(time);
  return Number.isNaN(+date) ? "" : new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}
