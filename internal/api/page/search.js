// The search of the whole fleet.
import { get } from "./client.js";
import { h, redraw } from "./dom.js";
import { badge, empty, fleetName, kindName, number } from "./parts.js";
import { current, toView } from "./route.js";
import { clock, justBefore } from "./time.js";

// typingPause is how many milliseconds after a key the server is asked.
const typingPause = 120;

let typed = "";
let found; // the server's answer, or an Error
let answered; // the text that found is for
let chosen = -1; // the match that the arrow keys are on
let controller, timer;

export function searchBox(route) {
  const items = found?.items ?? [];
  return h("div.search", { key: "search", role: "search" },
    h("input", {
      id: "search", type: "search", value: typed, autocomplete: "off", autocapitalize: "off", spellcheck: "false",
      placeholder: `Search the fleet${route.view === "cluster" ? "" : " ( / )"}`, "aria-label": "Search for a node, Service, group, cluster or incident",
      role: "combobox", "aria-expanded": String(Boolean(found)), "aria-controls": "matches", "aria-activedescendant": chosen >= 0 && `match-${chosen}`,
      oninput, onkeydown, onfocus: (event) => event.target.select(),
    }),
    // A press must leave the focus in the field, or the list would close before the click.
    found && h("div.found", { onmousedown: (event) => event.preventDefault() },
      h("div", { id: "matches", role: "listbox", "aria-label": "Matches" }, items.map(match)),
      h("div", { role: "status" }, remarks().map(empty))));
}

function remarks() {
  if (found instanceof Error) return [`Cannot search: ${found.message}.`];
  const more = found.total - found.items.length;
  return [
    found.total === 0 && "No node, Service, group, cluster or incident has such a name.",
    more > 0 && `And ${number(more)} more. Add a word, such as the cluster.`,
    ...(found.notes ?? []),
  ].filter(Boolean);
}

function match(m, i) {
  const [title, detail] = m.kind === "incident" && m.detail ? [m.detail, m.name] : [m.name, m.detail];
  const facts = [
    m.kind === "cluster" ? "cluster" : `${kindName(m.kind)} in ${fleetName(m.cluster)}`,
    detail, m.time && clock(m.time), m.deleted && `deleted ${clock(m.deleted)}`,
  ];
  return h("a", { id: `match-${i}`, role: "option", tabindex: -1, "aria-selected": String(i === chosen), href: toMatch(m), onclick: () => setTimeout(close) },
    h("div.line", {}, h("span", {}, title), m.gone ? badge("none", "gone") : m.state && badge(m.state)),
    h("div.dim", {}, facts.filter(Boolean).join(" · ")));
}

// toMatch links to a match. What is gone is shown at its last moment.
function toMatch(m) {
  if (m.kind === "incident") return toView("incidents", "", { at: m.deleted && justBefore(m.deleted), open: `incident/${m.name}`, in: m.cluster });
  const at = m.deleted ? justBefore(m.deleted) : current().at;
  return toView("cluster", m.cluster, { at, open: m.kind !== "cluster" && `${m.kind}/${m.name}` });
}

function oninput(event) {
  typed = event.target.value;
  chosen = -1;
  clearTimeout(timer);
  timer = setTimeout(search, typingPause);
}

async function search() {
  clearTimeout(timer);
  controller?.abort();
  const { signal } = (controller = new AbortController());
  const q = typed;
  const reply = q.trim() ? await get("search", { q }, signal).catch((error) => error) : undefined;
  if (signal.aborted) return;
  [found, answered, chosen] = [reply, q, -1]; // a place in the old list means nothing in this one
  redraw();
}

function onkeydown(event) {
  const act = { ArrowDown: () => move(1), ArrowUp: () => move(-1), Enter: enter, Escape: close }[event.key];
  if (!act || event.isComposing) return;
  event.preventDefault();
  event.stopPropagation();
  act();
}

function move(step) {
  const count = found?.items?.length;
  if (!count) return;
  chosen = chosen < 0 && step < 0 ? count - 1 : (chosen + step + count) % count;
  redraw();
  document.getElementById(`match-${chosen}`).scrollIntoView({ block: "nearest" });
}

// enter opens the chosen match, or the only one. Among several it chooses the first.
async function enter() {
  const wanted = typed;
  if (chosen < 0 && (answered !== wanted || found instanceof Error)) await search();
  if (chosen < 0 && answered !== wanted) return;
  const items = found?.items ?? [];
  const exact = items.filter((m) => m.exact);
  const only = [items, exact, exact.filter((m) => !m.gone)].find((list) => list.length === 1)?.[0];
  const target = items[chosen] ?? only;
  if (!target) return move(1);
  location.hash = toMatch(target);
  close();
}

function close() {
  clearTimeout(timer);
  controller?.abort();
  [typed, found, answered, chosen] = ["", undefined, undefined, -1];
  const field = document.getElementById("search");
  field.value = "";
  field.blur();
  redraw();
}
