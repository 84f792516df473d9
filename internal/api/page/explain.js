// The explanation of one item: what rollcall explain prints, conclusion first.
import { changeList } from "./changes.js";
import { get, passing } from "./client.js";
import { copyButton } from "./copy.js";
import { h } from "./dom.js";
import { finding } from "./findings.js";
import { endOf, spells, titleOf } from "./incidents.js";
import { momentLink } from "./moment.js";
import { badge, empty, firstOf, fleetName, kindName, objectLink, rows, shortName, table, wholeFleet } from "./parts.js";
import { amended, atMoment, openItem, toView } from "./route.js";
import { clock, justBefore, withClocks } from "./time.js";

// loadExplanation fetches the explanation that a route opens. If its item is gone,
// the error says when it was deleted.
export async function loadExplanation(route, signal) {
  const { cluster, kind, name } = openItem(route);
  try {
    const reply = await get(`explain/${encodeURIComponent(kind)}/${encodeURIComponent(name)}`, { cluster, at: route.at }, signal);
    const { items: silences } = reply.findings.some((f) => f.silencedBy) ? await get("silences", { cluster, at: route.at }, signal) : {};
    return { ...reply, silences, at: route.at };
  } catch (error) {
    if (error.status !== 404) throw error;
    const { items } = await get("search", { cluster, q: route.open }, signal);
    throw Object.assign(error, { deleted: items.find((m) => m.exact && m.kind === kind)?.deleted });
  }
}

export function explanation(route, e) {
  const { cluster, kind, name } = openItem(route);
  const state = e?.item && (e.item.closed ? "closed" : e.item.verdict ?? e.item.health ?? e.item.status ?? e.item.state ?? e.item.severity);
  const incident = e?.kind === "incident" && e.item;
  const place = cluster === wholeFleet || cluster === route.cluster ? fleetName(cluster) : h("a", { href: toView("cluster", cluster, { open: route.open }) }, cluster);
  return [
    h("header", {},
      h("div", {},
        h("div.dim", {}, kindName(kind), incident && ` ${name}`, cluster && [" in ", place], route.at && `, at ${clock(route.at)}`),
        h("h2", {}, incident ? titleOf(incident) : shortName(kind, e?.item ? e.name : name))),
      state && badge(state),
      h("a.close", { href: amended({ open: "", in: "" }), "aria-label": "Close", title: "Close (Esc)" }, "✕")),
    !e ? empty("Loading…") : e instanceof Error ? failure(e) : body(e),
  ];
}

function failure(error) {
  if (error.deleted) return h("p.cause", {}, `It was deleted at ${clock(error.deleted)}. `, h("a", { href: amended(atMoment(justBefore(error.deleted))) }, "Show its last moment"));
  return empty(passing(error) ? `Cannot load this yet: ${error.message}. Trying again…` : error.message);
}

const section = (title, ...content) => h("section", { key: title }, h("h3", {}, title), content);
const notes = (list) => list?.map((text) => h("p.dim", {}, withClocks(text)));

function body(e) {
  const timeline = toView("timeline", e.cluster === wholeFleet ? "" : e.cluster, { q: e.kind !== "cluster" && e.name });
  return [
    h("p.cause", {}, withClocks(e.cause)),
    notes(e.notes),
    e.kind === "incident" && incidentActions(e.item),
    e.item.spells?.length > 0 && section("Nodes over time", spells(e.item, e.time)),
    section("Next", e.firstStep && h("p", {}, prose(e.firstStep)), e.next.map((line) => h("code.command", { tabindex: 0 }, line))),
    e.findings.length > 0 && section("Findings", rows("explained findings", e.findings, 10, (f) => finding(f, e.time, { said: e.cause, silences: e.silences }))),
    e.sections?.map((s) => section(s.title,
      s.fields && h("dl.fields", {}, s.fields.map((f) => [h("dt", {}, f.name), h("dd", {}, cell(f))])),
      s.table && sectionTable(s, e.cluster),
      notes(s.notes))),
    section("Recent changes", changeList(e.changes, { about: `${kindName(e.kind)} ${e.name}`, said: e.cause }), h("a", { href: timeline }, "All its changes")),
  ];
}

// prose shows what stands between backticks as code.
const prose = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));

function incidentActions({ cluster, name, opened, ...incident }) {
  return h("p.facts.actions", {},
    copyButton("postmortem", "Copy post-mortem", "Copy a first draft, in Markdown", async () => (await get("postmortem", { cluster, name })).markdown),
    momentLink(opened, { cluster, kind: "incident", name }, "Show its start"),
    endOf(incident) && h("a", { href: amended(atMoment(endOf(incident))) }, "Show its end"));
}

// A cell with a time is an age, and shows that moment too.
const cell = (c) => [h("span", { class: c.tone && `toned ${c.tone}` }, withClocks(c.text)), c.time && h("time.dim", { datetime: c.time }, ` (${clock(c.time)})`)];

// The cells of these columns name nodes.
const nodeColumns = ["NODE", "FROM", "TO"];

// A remark may follow the name, as in "web-1 (cordoned)".
function nodeCell(c, cluster) {
  const [name, remark] = c.text.split(/(?= )(.*)/s);
  return [objectLink(cluster, "node", name), remark && cell({ ...c, text: remark })];
}

function sectionTable({ title, table: { headers, rows: all } }, cluster) {
  const [shown, more] = firstOf(title, all, 25);
  const linked = (c, column) => (nodeColumns.includes(headers[column]) && c.text ? nodeCell(c, cluster) : cell(c));
  return [table(headers.map((text) => text.toLowerCase().replace("-", " ")), shown.map((row) => row.map(linked))), more];
}
