// The explanation of one item: what rollcall explain prints, conclusion first.
import { h } from "./dom.js";
import { badge, empty, findingList, table } from "./parts.js";
import { amended } from "./route.js";
import { changeList } from "./timeline.js";

export function explanation(route, e) {
  const [kind, name] = route.open.split(/\/(.*)/s);
  const state = e?.item && (e.item.verdict ?? e.item.health ?? e.item.status ?? e.item.state ?? e.item.severity);
  return [
    h("header", {},
      h("div", {}, h("div.dim", {}, `${kind} in ${route.in || route.cluster}`), h("h2", {}, e?.name ?? name)),
      state && badge(state),
      h("a.close", { href: amended({ open: "", in: "" }), "aria-label": "Close", title: "Close (Esc)" }, "✕")),
    !e ? empty("Loading…") : e instanceof Error ? empty(e.message) : body(e),
  ];
}

function body(e) {
  const section = (title, ...content) => h("section", { key: title }, h("h3", {}, title), content);
  const cell = (c) => h("span", { class: c.tone && `toned ${c.tone}`, title: c.time }, c.text);
  const notes = (list) => list?.map((text) => h("p.dim", {}, text));
  return [
    h("p.cause", {}, e.cause),
    notes(e.notes),
    section("Next", e.next.map((line) => h("code.command", { tabindex: 0 }, line))),
    e.findings.length > 0 && section("Findings", findingList(e.findings, e.time)),
    e.sections?.map((s) => section(s.title,
      s.fields && h("dl.fields", {}, s.fields.map((f) => [h("dt", {}, f.name), h("dd", {}, cell(f))])),
      s.table && table(s.table.headers.map((text) => text.toLowerCase()), s.table.rows.slice(0, 200).map((row) => row.map(cell))),
      s.table?.rows.length > 200 && empty(`And ${s.table.rows.length - 200} more.`),
      notes(s.notes))),
    section("Recent changes", changeList(e.changes, { inFull: true })),
  ];
}
