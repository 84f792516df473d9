// Small pieces that several views share.
import { h, redraw } from "./dom.js";
import { amended, toItem, toView } from "./route.js";

// Each state has a tone and a sign, so that none is told by colour alone.
const looks = [
  ["good", "✓", ["healthy", "ok", "pass", "Ready", "InSync", "resolved", "watched"]],
  ["bad", "✕", ["unhealthy", "critical", "fail", "Missing", "Invalid", "invalid", "broken"]],
  ["bad", "!", ["unreachable"]],
  ["warning", "▲", ["warning", "Drifted", "Orphaned", "Conflict", "Stalled", "unwatched"]],
  ["info", "↓", ["draining"]],
  ["info", "↻", ["NeedsUpdate", "planned"]],
  ["info", "i", ["info"]],
  ["muted", "–", ["silenced", "closed", "Empty", "snapshot", "none"]],
];
const lookOf = new Map(looks.flatMap(([tone, sign, states]) => states.map((state) => [state, { tone, sign }])));

export const look = (state) => lookOf.get(state) ?? { tone: "unknown", sign: "?" };

export const verdicts = ["unhealthy", "unreachable", "unknown", "draining", "healthy"];

export function badge(state, text = state) {
  const { tone, sign } = look(state);
  return h("span.badge", { class: tone }, h("span.sign", { "aria-hidden": "true" }, sign), text);
}

// verdictCounts names the verdicts that some node has, worst first.
export const verdictCounts = (counts) => verdicts.filter((v) => counts[v]).map((v) => badge(v, `${number(counts[v])} ${v}`));

export const number = (n) => n.toLocaleString("en");
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const total = (counts) => Object.values(counts ?? {}).reduce((a, b) => a + b, 0);

// heading is the top of a view that can be of one cluster or of all.
export function heading(title, route, ...rest) {
  return h("div.heading", { key: "heading" },
    h("h1", {}, route.cluster ? `${title} of ${route.cluster}` : title),
    route.cluster && h("a", { href: toView(route.view, "", { span: route.span, by: route.by, kind: route.kind }) }, "All clusters"),
    rest);
}

export function panel(title, aside, ...body) {
  return h("section.panel", { key: title }, h("header", {}, h("h2", {}, title), h("div.aside", {}, aside)), body);
}

export const empty = (text) => h("p.empty", {}, text);

export function table(headers, rows) {
  return h("div.scroll", { tabindex: 0 }, h("table", {},
    h("thead", {}, h("tr", {}, headers.map((text) => h("th", { scope: "col" }, text)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))))));
}

// choices is a row of links, one of which is chosen. Each option is a value and its
// text, and changesFor returns the change of route that chooses a value.
export function choices(label, options, chosen, changesFor) {
  return h("div.choices", { role: "group", "aria-label": label },
    options.map(([value, text]) => h("a", { key: value, href: amended(changesFor(value)), "aria-current": value === chosen && "true" }, text)));
}

const extended = new Map(); // how many items each long list shows, if more were asked for

// firstOf returns the first of a long list's items, and a button that shows more of them.
export function firstOf(id, items, atFirst) {
  const most = extended.get(id) ?? atFirst;
  function onclick() {
    extended.set(id, 4 * most);
    redraw();
  }
  const more = items.length > most && h("p.empty", { key: "more" },
    `Showing ${number(most)} of ${number(items.length)}. `, h("button.plain", { onclick }, "Show more"));
  return [items.slice(0, most), more];
}

// rows shows the first of a long list's items, and more on request.
export function rows(id, items, atFirst, show) {
  const [shown, more] = firstOf(id, items, atFirst);
  return [h("ul.rows", {}, shown.map(show)), more];
}

// folded shows the first few elements, and the rest on request.
export function folded(elements, most) {
  if (elements.length <= most + 1) return elements;
  return [elements.slice(0, most), h("details.folded", {}, h("summary", {}, `And ${number(elements.length - most)} more`), elements.slice(most))];
}

// The fleet's own findings, pauses and silences are filed under this name.
export const wholeFleet = "_fleet";
export const fleetName = (cluster) => (cluster === wholeFleet ? "all clusters" : cluster);

// These kinds of event are all about a node.
const nodeKinds = ["node", "probe", "runtime", "reach"];

export const kindName = (kind) => (nodeKinds.includes(kind) ? "node" : { healthcheck: "health check", service: "Service" }[kind] ?? kind);

// shortName leaves out the scope with which the name of a cloud's object begins.
export const shortName = (kind, name) => (["healthcheck", "group", "instance"].includes(kind) ? name.split("/").at(-1) : name);

// explainedBy returns the kind and name of the explanation that tells most about an object.
export function explainedBy(cluster, kind, name) {
  if (nodeKinds.includes(kind)) return ["node", name];
  if (["service", "group", "instance", "healthcheck", "incident", "finding"].includes(kind)) return [kind, name];
  if (cluster === wholeFleet || ["write", "failure", "pause", "silence", "gap"].includes(kind)) return undefined;
  return name === "self" || kind === "sync" ? ["cluster", cluster] : [kind, name];
}

export function objectLink(cluster, kind, name, text = shortName(kind, name)) {
  const target = explainedBy(cluster, kind, name);
  return target ? h("a", { href: toItem(cluster, ...target) }, text) : text;
}

// pasted cleans up a name that was copied from a chat or from kubectl.
export const pasted = (text) => text.replace(/[\p{Cf}"'`“”‘’]/gu, "").trim().replace(/^(nodes?|no)[/\s]+|[.,;:]+$/gi, "");
