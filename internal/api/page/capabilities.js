// The matrix of what each cluster can do.
import { h } from "./dom.js";
import { badge, empty, objectLink, panel } from "./parts.js";

export const capabilities = {
  title: "Capabilities",
  load: async (get) => ({ list: await get("capabilities") }),
  show({ list }) {
    const columns = list.items.map((item) => ({ item, answers: new Map(leaves(item.capabilities)) }));
    const paths = [...new Set(columns.flatMap((c) => [...c.answers.keys()]))];
    const row = (path) => {
      const differs = new Set(columns.map((c) => JSON.stringify(c.answers.get(path)))).size > 1;
      return h("tr", { key: path, class: differs && "differs" },
        h("th", { scope: "row", title: path }, label(path), differs && h("span.dim", { title: "The clusters differ" }, " ≠")),
        columns.map((c) => cell(c.answers.get(path), c.item.evidence[path] ?? c.item.evidence[path.split(".")[0]])));
    };
    return [
      h("div.heading", {}, h("h1", {}, "Capabilities")),
      panel("What each cluster can do", "≠ marks a difference", !columns.length ? empty("No capability worker has reported.") :
        h("div.scroll", { tabindex: 0 }, h("table.matrix", {},
          h("thead", {}, h("tr", {}, h("td"), columns.map(({ item }) => h("th", { scope: "col" }, objectLink(item.cluster, "cluster", "self", item.cluster))))),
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
  return h("td", { title: evidence?.message || evidence?.source }, answer(value), value !== undefined && basis);
}

function answer(value) {
  if (value === undefined) return badge("unknown");
  if (typeof value === "boolean") return value ? badge("ok", "yes") : badge("none", "no");
  const text = [value].flat().map((v) => (typeof v === "object" ? v.name ?? v.class ?? v.ingressProvider : v)).join(", ");
  return text || h("span.dim", {}, "none");
}
