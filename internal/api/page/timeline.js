// Every change that history holds, a page at a time.
import { changeList } from "./changes.js";
import { h } from "./dom.js";
import { choices, count, heading, panel, pasted, wholeFleet } from "./parts.js";
import { amended, replace, toView } from "./route.js";
import { clock } from "./time.js";

const pageSize = 300;

const kinds = [
  ["", "All"], ["incident", "Incidents"], ["finding", "Findings"], ["node,probe,runtime,reach", "Nodes"], ["service", "Services"],
  ["group,instance", "Groups"], ["healthcheck,write", "Health checks"], ["pause,silence", "Pauses and silences"],
];

const firstPage = { before: "", after: "" };

export const timeline = {
  title: "Timeline",
  pause: 2000,
  async load(get, { q, kind, before, after, at }) {
    const until = before || after ? "" : at;
    const page = await get("changes", { at: "", q: pasted(q), kind, before, after, until, limit: pageSize });
    return { page: { ...page, older: Boolean(after) || page.more, newer: after ? page.more : Boolean(before || at) } };
  },
  show({ page }, route) {
    const filter = h("input", {
      key: "filter", id: "filter", type: "search", placeholder: "Filter by name or reason", "aria-label": "Show only objects whose name holds this text",
      value: route.q, oninput: (event) => replace({ q: event.target.value, ...firstPage }),
    });
    const fields = h("label", {}, h("input", { type: "checkbox", id: "fields", checked: Boolean(route.fields), onchange: () => replace({ fields: route.fields ? "" : "1" }) }), " Every field");
    const toMoment = (c) => (c.cluster === wholeFleet ? toView("fleet", "", { at: c.time }) : toView("cluster", c.cluster, { at: c.time }));
    return [
      heading("Timeline", route),
      panel("Changes", [fields, filter],
        choices("Kind", kinds, route.kind, (kind) => ({ kind, ...firstPage })),
        pager(page, route),
        changeList(page.items, { withCluster: !route.cluster, fields: route.fields, toMoment }),
        page.items.length > 10 && pager(page, route)),
    ];
  },
};

// pager says what a page spans, and leads to its neighbours.
function pager({ items, older, newer }, route) {
  const [first, last] = [items[0], items.at(-1)];
  if (!first) return (route.before || route.after) && h("p.pager", {}, h("a", { href: amended(firstPage) }, "Latest"));
  return h("p.pager", {},
    h("span.dim", {}, `${count(items.length, "change")} from ${clock(first.time)} to ${clock(last.time)}. `, older ? "There are older ones." : "History holds no older ones."),
    newer && h("a", { href: amended({ before: "", after: last.sequence }), rel: "prev" }, "‹ Newer"),
    older && h("a", { href: amended({ before: first.sequence, after: "" }), rel: "next" }, "Older ›"));
}
