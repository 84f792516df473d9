// The matrix of what each cluster can do.
import { h } from "./dom.js";
import { badge, empty, folded, heading, objectLink, panel } from "./parts.js";

export const capabilities = {
  title: "Capabilities",
  load: async (get) => ({ list: await get("capabilities") }),
  show({ list }, route) {
    // Clusters with the same answers, on the same evidence, share a column.
    const alike = Map.groupBy(list.items, (item) => JSON.stringify([item.capabilities, item.evidence]));
    const columns = [...alike.values()].map((items) => ({ items, item: items[0], answers: new Map(leaves(items[0].capabilities)) }));
    const names = ({ items }) => folded(items.map((item) => h("div", {}, objectLink(item.cluster, "cluster", "self", item.cluster))), 2);
    const paths = [...new Set(columns.flatMap((c) => [...c.answers.keys()]))];
    const row = (path) => {
      const differs = new Set(columns.map((c) => JSON.stringify(c.answers.get(path)))).size > 1;
      return h("tr", { key: path, class: differs && "differs" },
        h("th", { scope: "row" }, label(path), differs && h("span.dim", { title: "The clusters differ" }, " ≠")),
        columns.map((c) => cell(c.answers.get(path), c.item.evidence[path] ?? c.item.evidence[path.split(".")[0]])));
    };
    return [
      heading("Capabilities", route),
      panel("What each cluster can do", "≠ marks a difference", !columns.length ? empty("No capability worker has reported.") :
        h("div.scroll", { tabindex: 0 }, h("table.matrix", {},
          h("thead", {}, h("tr", {}, h("td"), columns.map((column) => h("th", { scope: "col" }, names(column))))),
          h("tbody", {}, paths.map(row))))),
    ];
  },
};

// leaves returns each answer with its JSON path, so a new one needs no change here.
function leaves(object, prefix = "") {
  return Object.entries(object).flatMap(([name, value]) =>
    value?.constructor === Object ? leaves(value, `${prefix}${name}.`) : [[prefix + name, value]]);
}

// label turns loadBalancerCapabilities.healthCheckSupported into "load balancer: health check".
function label(path) {
  return path.replace(/Capabilities|Supported/g, "").replace(/([a-z])([A-Z])/g, "$1 $2").replace(".", ": ").toLowerCase()
    .replace(/\b(csi|ip|cidr|gpu)(?=s?\b)/g, (word) => word.toUpperCase());
}

function cell(value, evidence) {
  const basis = ["assumed", "declared", "overridden"].includes(evidence?.basis) && h("span.dim", {}, ` (${evidence.basis})`);
  return h("td", {}, answer(value), value !== undefined && basis, h("p.evidence.dim", {}, evidence?.message || evidence?.source));
}

function answer(value) {
  if (value === undefined) return badge("unknown");
  if (typeof value === "boolean") return value ? badge("ok", "yes") : badge("none", "no");
  const text = [value].flat().map((v) => (typeof v === "object" ? v.name ?? v.class ?? v.ingressProvider : v)).join(", ");
  return text || h("span.dim", {}, "none");
}
