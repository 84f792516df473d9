// Incidents, open and past, as bars over time.
import { axis, lane, legend, loadPeriod, spanChoices } from "./bars.js";
import { h } from "./dom.js";
import { momentLink } from "./moment.js";
import { badge, count, empty, firstOf, fleetName, heading, kindName, look, number, objectLink, panel, pasted, shortName, wholeFleet } from "./parts.js";
import { opening, replace } from "./route.js";
import { age, clock, duration, iso, millis, second } from "./time.js";

// endOf returns when an incident's trouble ended, or undefined while it goes on.
export const endOf = (incident) => incident.recovered ?? incident.closed;

export const toneOf = (incident) => look(incident.planned ? "planned" : incident.severity).tone;

// titleOf names an incident by its reason and what it concerns.
export function titleOf({ reason, kind, object, nodes = [], moreNodes = 0 }) {
  if (nodes.length + moreNodes > 1) return `${reason} on ${count(nodes.length + moreNodes, "node")}`;
  if (object && object !== "self") return `${reason} on ${kindName(kind)} ${shortName(kind, object)}`;
  return nodes.length ? `${reason} on node ${nodes[0]}` : reason;
}

export const incidents = {
  title: "Incidents",
  pause: 3000,
  async load(get, route) {
    const period = await loadPeriod(get, route, "7d");
    const until = (route.until || route.at) && iso(period.until);
    return { period, marks: await get("marks", { at: "", since: iso(period.since), until }) };
  },
  show({ period, marks }, route) {
    const words = pasted(route.find).toLowerCase().split(/\s+/);
    const matches = (i) => words.every((word) => [i.name, i.cluster, i.reason, i.severity, i.object, i.pool, i.zone, ...(i.nodes ?? [])].join(" ").toLowerCase().includes(word));
    const all = marks.incidents.filter(matches);
    const goesOn = (i) => !(millis(endOf(i)) <= period.until);
    const { true: open = [], false: over = [] } = Object.groupBy(all, goesOn);
    const filter = h("input", {
      key: "filter", id: "filter", type: "search", placeholder: "Node, reason or cluster", "aria-label": "Filter the incidents",
      value: route.find, oninput: (event) => replace({ find: event.target.value }),
    });
    const list = (id, items, atFirst) => {
      const [shown, more] = firstOf(id, items, atFirst);
      return [h("ul.rows.barred", {}, h("li.scale", {}, axis(period)), shown.map((i) => row(i, period, route))), more];
    };
    return [
      heading("Incidents", route, h("div.end", {}, spanChoices(route, period))),
      panel(count(all.length, "incident"), filter, overview(all, marks.gaps, period)),
      open.length > 0 && panel(route.at || route.until ? "Open then" : "Open", number(open.length), list("open", open, 10)),
      over.length > 0 && panel("Over", number(over.length), list("over", over, 50)),
      all.length === 0 && empty(marks.incidents.length ? "No incident matches." : `No incident from ${clock(period.since, "minute")} to ${clock(period.until, "minute")}.`),
    ];
  },
};

const columns = 84;

// overview draws how many incidents began in each part of a period, over when nobody was watching.
function overview(all, gaps, period) {
  const columnOf = (i) => Math.min(columns - 1, Math.floor((columns * (millis(i.opened) - period.since)) / (period.until - period.since)));
  const byColumn = Map.groupBy(all, columnOf);
  const began = Array.from({ length: columns }, (_, n) => byColumn.get(n) ?? []);
  const most = Math.max(1, ...began.map((list) => list.length));
  const column = (list) => h("span", {}, ["info", "warning", "bad"].map((tone) => {
    const n = list.filter((i) => toneOf(i) === tone).length;
    return n > 0 && h("i", { class: tone, "--share": n / most });
  }));
  return h("div.overview", {},
    h("div.histogram", { role: "img", "aria-label": "When incidents began" }, began.map(column)),
    gaps.length > 0 && lane(period, gaps.map((gap) => ["unknown", gap.from, gap.until])),
    axis(period),
    legend(["bad", "critical"], ["warning", "warning"], ["info", "planned or info"], ["unknown", "nobody was watching"]));
}

function row(i, period, route) {
  const end = Math.min(period.until, millis(endOf(i) ?? period.until));
  const itsView = { ...opening(i.cluster, "incident", i.name), ...(i.cluster !== wholeFleet && { view: "cluster", cluster: i.cluster, in: "", find: "" }) };
  return h("li", { key: `${i.cluster} ${i.name}`, "aria-current": route.open === `incident/${i.name}` && "true" },
    h("div", {},
      h("div", {}, badge(i.planned ? "planned" : i.severity), " ", objectLink(i.cluster, "incident", i.name, titleOf(i))),
      h("p.facts.dim", {},
        !route.cluster && h("span", {}, fleetName(i.cluster)),
        momentLink(i.opened, { cluster: i.cluster, kind: "incident", name: i.name }, clock(i.opened), itsView),
        h("span", {}, `for ${age(i.opened, end)}`),
        i.silenced && h("span", {}, "silenced"))),
    lane(period, [[toneOf(i), i.opened, end]]));
}

// spells draws when each of an incident's nodes was in trouble.
export function spells(incident, now) {
  const period = { since: millis(incident.opened), until: millis(endOf(incident) ?? now) };
  const lasted = (own) => duration(own.reduce((sum, spell) => sum + millis(spell.until ?? period.until) - millis(spell.from), 0) / second);
  const [shown, more] = firstOf("spells", [...Map.groupBy(incident.spells, (spell) => spell.node)], 12);
  return [
    h("ul.spells", {}, shown.map(([node, own]) => h("li", { key: node },
      h("div.line", {}, objectLink(incident.cluster, "node", node), h("time.dim", {}, lasted(own))),
      lane(period, own.map((spell) => [toneOf(incident), spell.from, spell.until]))))),
    h("div.axis.dim", {}, h("span", {}, clock(period.since)), h("span", {}, clock(period.until))),
    more,
  ];
}
