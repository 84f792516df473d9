// Which zones and pools of a cluster reach each other.
import { h } from "./dom.js";
import { badge, count, empty, look, number, panel } from "./parts.js";
import { amended } from "./route.js";
import { withClocks } from "./time.js";

// lookOfState has, for each state of a cell, the state whose look it takes.
const lookOfState = { ok: "ok", degraded: "warning", down: "fail", unknown: "unknown" };

// networkPanel shows nothing for a cluster that has no beacons.
export function networkPanel(reach) {
  if (!reach.checked) return false;
  return panel("Network", "Paths that work, from each row to each column",
    reach.stale && empty(withClocks(reach.stale.message)),
    h("div.matrices", {}, matrix("zone", reach.zones), matrix("pool", reach.pools)));
}

function matrix(noun, { groups, cells }) {
  const byPair = new Map(cells.map((c) => [`${c.from}\n${c.to}`, c]));
  const name = (group) => group.name || `no ${noun}`;
  const rowHead = (group) => h("th", { scope: "row" },
    group.name ? h("a", { href: amended({ find: group.name }), title: "Show only its nodes" }, group.name) : name(group),
    h("div.dim", {}, count(group.nodes, "node")),
    group.failing > 0 && badge("fail", `${number(group.failing)} at fault`));
  return h("div.scroll", { tabindex: 0 }, h("table.reach", { "aria-label": `Paths between ${noun}s` },
    h("thead", {}, h("tr", {}, h("th", { scope: "col" }, `By ${noun}`), groups.map((to) => h("th", { scope: "col" }, name(to))))),
    h("tbody", {}, groups.map((from) => h("tr", { key: from.name }, rowHead(from), groups.map((to) => cell(byPair.get(`${from.name}\n${to.name}`))))))));
}

function cell(paths) {
  if (!paths) return h("td.muted", {}, h("small", {}, "not tried"));
  const { tone, sign } = look(lookOfState[paths.state]);
  const tried = paths.pass + paths.fail;
  return h("td", { class: tone, "data-state": paths.state },
    h("strong", {}, `${sign} `, tried > 0 ? `${number(paths.pass)} of ${number(tried)}` : paths.state),
    tried > 0 && paths.state !== "ok" && h("small", {}, paths.state),
    tried > 0 && paths.unknown > 0 && h("small", {}, `${number(paths.unknown)} unknown`),
    paths.atFault > 0 && h("small", {}, `${number(paths.atFault)} lost to a faulty node`));
}
