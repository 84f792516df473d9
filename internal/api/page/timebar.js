// The bar at the foot of the page, which shows any past moment.
import { get, serverNow } from "./client.js";
import { h, redraw } from "./dom.js";
import { endOf, toneOf } from "./incidents.js";
import { firstShown, nearestChange } from "./moment.js";
import { atMoment, current, replace, scopeOf } from "./route.js";
import { clock, fromField, iso, millis, second, toField, zoneName } from "./time.js";

// sliderSteps is how many positions the slider has. The last one is the present.
const sliderSteps = 1000;

// loadMarks fetches the incidents and the gaps since the start of history.
export const loadMarks = (route, start, signal) => get("marks", { ...scopeOf(route), since: start }, signal);

export function timeBar({ route, start: first, recent = [], marks }) {
  const now = serverNow();
  const start = Math.min(millis(first ?? now), now - 10 * second);
  const stepOf = (time) => Math.round(sliderSteps * Math.min(1, Math.max(0, (millis(time) - start) / (now - start) || 0)));
  const timeAt = (step) => (+step === sliderSteps ? "" : iso(start + (step / sliderSteps) * (now - start)));
  const at = route.at ? millis(route.at) : Infinity;
  const { incidents = [], gaps = [] } = marks ?? {};

  const stretches = [
    ...recent.map((c) => ["muted", c.time, c.time]),
    ...gaps.map((gap) => ["unknown", gap.from, gap.until]),
    ...incidents.map((i) => [toneOf(i), i.opened, endOf(i) ?? now]),
  ].map(([tone, from, until]) => ({ tone, from: stepOf(from), until: stepOf(until) }));

  return [
    h("div.steps", {},
      button("«", "The incident before", !incidents.some((i) => millis(i.opened) < at), (from) => nearestIncident(incidents, from, -1)),
      button("‹", "The change before", at <= millis(first), (from) => nearestChange(from, -1)),
      button("›", "The change after", !route.at, async (from) => from.at && ((await nearestChange(from, 1)) ?? "")),
      button("»", "The incident after", !incidents.some((i) => millis(i.opened) > at), (from) => nearestIncident(incidents, from, 1))),
    h("span.dim.start", {}, clock(start, "minute")),
    h("div.track", {},
      h("div.ticks", { "aria-hidden": "true" }, ticks(stretches)),
      h("input", {
        id: "slider", type: "range", min: 0, max: sliderSteps, "aria-label": "The moment shown", "aria-valuetext": route.at ? clock(route.at) : "now",
        value: held("slider") ?? (route.at ? Math.min(sliderSteps - 1, stepOf(route.at)) : sliderSteps),
        oninput: (event) => slide(timeAt(event.target.value)), onchange: settle, onpointerdown: () => (dragging = true),
      })),
    h("input", {
      id: "moment", type: "datetime-local", step: 1, max: "9999-12-31T23:59:59", "aria-label": "Go to a moment", value: held("moment") ?? toField(route.at || now),
      oninput: (event) => event.target.value && slide(fromField(event.target.value)),
    }),
    h("button.plain", { id: "zone", title: route.utc ? "Show local times" : "Show times in UTC", onclick: () => replace({ utc: route.utc ? "" : "1" }) }, zoneName(route.at || now)),
    button("Now", "Go live", !route.at, () => ""),
    problem && h("p.toned.bad.problem", { role: "alert" }, problem),
  ];
}

// Stretches of one tone that begin within this many steps share a mark.
const stepsPerMark = 5;

// ticks draws stretches of the slider. A mark is the taller the more incidents it stands for.
function ticks(stretches) {
  const marks = [...Map.groupBy(stretches, (s) => `${s.tone} ${Math.floor(s.from / stepsPerMark)}`).values()];
  const most = Math.max(1, ...marks.filter(([{ tone }]) => tone === "bad" || tone === "warning").map((mark) => mark.length));
  return marks.map((mark) => {
    const from = Math.min(...mark.map((s) => s.from));
    const until = Math.max(...mark.map((s) => s.until));
    return h("i", { class: mark[0].tone, "--at": from / sliderSteps, "--length": (until - from) / sliderSteps, "--share": (mark.length / most).toFixed(2) });
  });
}

let dragging = false;
for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => (dragging = false));

// held returns the value of a field that a person is changing, which a redraw must leave alone.
function held(id) {
  const inUse = id === "slider" ? dragging || pending !== undefined : document.activeElement.id === id;
  return inUse ? document.getElementById(id).value : undefined;
}

let pending; // the moment that the slider is on, until the route has it
let timer;

// slide follows the slider a few times a second, as each moment is read from history.
function slide(at) {
  pending = at;
  timer ??= setTimeout(settle, 200);
}

function settle() {
  clearTimeout(timer);
  if (pending !== undefined) replace(atMoment(pending));
  timer = pending = undefined;
}

let steps = Promise.resolve();
let problem = ""; // why the last step failed

// button goes to the moment that find returns for a route, unless that is undefined.
// Presses are taken in turn, each from where the one before led.
function button(text, label, disabled, find) {
  async function step() {
    settle();
    const from = current();
    problem = "";
    try {
      const at = await find(from);
      if (at !== undefined && current().at === from.at) replace(atMoment(at));
    } catch (error) {
      problem = `Cannot step: ${error.message}.`;
    }
    redraw();
  }
  return h("button.plain", { title: label, "aria-label": label, "aria-disabled": disabled && "true", onclick: () => (steps = steps.then(step)) }, text);
}

// nearestIncident returns the first moment of the incident before (-1) or after (1) a route's moment.
async function nearestIncident(incidents, route, direction) {
  const at = route.at ? millis(route.at) : Infinity;
  const beyond = (time) => direction * (millis(time) - at) > 0;
  const nearestFirst = incidents.filter((i) => beyond(i.opened)).sort((a, b) => direction * (millis(a.opened) - millis(b.opened)));
  for (const i of nearestFirst.slice(0, 20)) {
    const first = await firstShown(i.opened, { cluster: i.cluster, kind: "incident", name: i.name });
    if (beyond(first)) return first;
  }
  return nearestFirst[0]?.opened;
}
