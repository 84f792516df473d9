// One cluster: its nodes, findings, rollouts and health checks.
import { changeList } from "./changes.js";
import { h } from "./dom.js";
import { controls, findingsPanel } from "./findings.js";
import { describe } from "./fleet.js";
import { networkPanel } from "./network.js";
import { matching, nodeMap } from "./nodemap.js";
import { badge, count, empty, number, objectLink, panel, pasted, rows, table, verdictCounts } from "./parts.js";
import { replace, toItem, toView } from "./route.js";
import { age } from "./time.js";

export const cluster = {
  listsChanges: true,
  async load(get) {
    const [status, nodes, groups, checks, reach] = await Promise.all(["status", "nodemap", "groups", "healthchecks", "reachmatrix"].map((path) => get(path)));
    return { status, nodes, groups, checks, reach };
  },
  show({ status, nodes, groups, checks, reach }, route, changes) {
    const self = status.clusters.find((c) => c.name === route.cluster);
    if (!self) return [h("h1", {}, route.cluster), empty(route.at ? "There was no such cluster then." : "There is no such cluster.")];
    const find = h("input", {
      key: "find", id: "find", type: "search", placeholder: "Find a node ( / )", "aria-label": "Find nodes by name, verdict, reason, planned work, pool or zone",
      value: route.find, oninput: (event) => replace({ find: event.target.value }),
      onkeydown(event) {
        if (event.key === "Enter") openOnlyMatch(nodes.items, event.target.value);
      },
    });
    const planned = nodes.items.filter((n) => n.planned).length;
    return [
      h("div.heading", {},
        h("h1", {}, self.displayName || self.name), badge(self.health), h("span.dim", {}, describe(self)),
        h("a.end", { href: toItem(self.name, "cluster", self.name) }, "Explain this cluster")),
      controls(status),
      panel("Nodes", [h("div.badges", {}, verdictCounts(self.nodes), planned > 0 && badge("planned", `${number(planned)} in planned work`)), find], nodeMap(nodes.items, route)),
      networkPanel(reach),
      h("div.columns", { key: "columns" },
        h("div", {},
          findingsPanel(status, route),
          panel("Health checks", number(checks.items.length), checkList(checks.items))),
        h("div", {},
          panel("Groups and rollouts", number(groups.items.length), groupList(groups.items, status.time)),
          panel("Latest changes", h("a", { href: toView("timeline", self.name) }, "Timeline"), changeList(changes, { most: 8 })))),
    ];
  },
};

function openOnlyMatch(nodes, find) {
  const found = matching(nodes, find);
  const only = found.length === 1 ? found[0] : found.find((n) => n.name === pasted(find).toLowerCase());
  if (only) location.hash = toItem(only.cluster, "node", only.name);
}

const troubleFirst = (items, fine) => items.toSorted((a, b) => fine(a) - fine(b));

function groupList(groups, now) {
  if (!groups.length) return empty("No groups. A cloud's groups need --cloud.");
  return rows("groups", troubleFirst(groups, (g) => g.status === "Ready" || g.status === "Empty"), 20, (g) => {
    const machines = Math.max(g.members, g.upToDate + g.needUpdate);
    const progress = `${g.upToDate} of ${count(machines, "machine")} up to date`;
    return h("li", { key: g.name },
      h("div.line", {}, objectLink(g.cluster, "group", g.name, g.name), g.rollout?.stalled && badge("Stalled"), badge(g.status)),
      machines > 0 && g.status !== "Unknown" && [
        h("progress", { class: g.needUpdate > 0 && "rolling", max: machines, value: g.upToDate, "aria-label": progress }),
        h("p.dim", {}, progress, ` · target ${g.target} · ${count(g.nodes, "node")}`, g.rollout?.lastStep && ` · last step ${age(g.rollout.lastStep, now)} ago`),
      ],
      g.status === "Unknown" && h("p", {}, g.message),
      g.rollout?.holds?.map((hold) => h("p", {}, hold)));
  });
}

function checkList(checks) {
  if (!checks.length) return empty("No health checks. They need --cloud gce.");
  return rows("checks", troubleFirst(checks, (c) => c.state === "InSync"), 20, (c) =>
    h("li", { key: c.id },
      h("div.line", {}, objectLink(c.cluster, "healthcheck", c.id, c.name), badge(c.state)),
      h("p.dim", {}, [c.scope, c.owner, c.services.slice(0, 5).join(", ")].filter(Boolean).join(" · ")),
      c.state !== "InSync" && h("p", {}, c.message),
      c.diff?.length > 0 && table(["Field", "Now", "Wanted"], c.diff.map((d) => [h("code", {}, d.field), h("del", {}, d.current || "none"), h("ins", {}, d.wanted || "none")]))));
}
