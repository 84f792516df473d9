// The fleet, worst first.
import { changeList } from "./changes.js";
import { h } from "./dom.js";
import { controls, findingsPanel } from "./findings.js";
import { strip } from "./nodemap.js";
import { badge, count, empty, firstOf, look, number, panel, total, verdictCounts, verdicts } from "./parts.js";
import { amended, toView } from "./route.js";
import { withClocks } from "./time.js";

// A phone has larger tiles and one column, and so shows fewer things.
const phone = matchMedia("(max-width: 600px)");
// A card shows each node of a cluster up to tilesPerCard, in a fleet up to tilesPerFleet.
const tilesPerCard = () => (phone.matches ? 21 : 120);
const tilesPerFleet = 1500;
// The worst clusters get a card, and the next a chip, so that findings stay in sight.
const mostCards = () => (phone.matches ? 2 : 4);
const mostChips = () => (phone.matches ? 6 : 24);

export const fleet = {
  title: "Fleet",
  listsChanges: true,
  async load(get) {
    const status = await get("status");
    return { status, nodes: total(status.nodes) <= tilesPerFleet ? await get("nodemap") : { items: [] } };
  },
  show({ status, nodes }, route, changes) {
    if (!status.clusters.length) {
      return [h("h1", {}, "No clusters"), empty(route.at ? "Nothing had been recorded by then." : "Start rollcall run with a kubeconfig, or feed it with rollcall publish.")];
    }
    const byCluster = Map.groupBy(nodes.items, (n) => n.cluster);
    const cards = status.clusters.length <= 2 * mostCards() ? status.clusters : status.clusters.slice(0, mostCards());
    const [chips, moreChips] = firstOf("clusters", status.clusters.slice(cards.length), mostChips());
    return [
      h("div.heading", {}, h("h1", {}, headline(status.clusters)), h("div.badges.end", {}, h("span.dim", {}, count(total(status.nodes), "node")), verdictCounts(status.nodes))),
      controls(status),
      h("ul.cards", { key: "cards" }, cards.map((c) => card(c, byCluster.get(c.name)))),
      chips.length > 0 && h("div.chips", { key: "chips" }, h("ul.badges", {}, chips.map(chip)), moreChips),
      h("div.columns", { key: "columns" },
        findingsPanel(status, route),
        panel("Latest changes", h("a", { href: toView("timeline") }, "Timeline"), changeList(changes, { most: 10, withCluster: true }))),
    ];
  },
};

function headline(clusters) {
  const having = (...healths) => clusters.filter((c) => healths.includes(c.health)).length;
  const of = (n, one, many) => `${n} of ${count(clusters.length, "cluster")} ${n === 1 ? one : many}`;
  const unknown = having("unknown") ? `, and ${having("unknown")} ${having("unknown") === 1 ? "is" : "are"} not fully known` : "";
  if (having("critical", "warning")) return of(having("critical", "warning"), "needs attention", "need attention") + unknown;
  if (having("unknown")) return of(having("unknown"), "is not fully known", "are not fully known");
  if (having("silenced")) return of(having("silenced"), "has silenced findings", "have silenced findings");
  return clusters.length === 1 ? "The cluster is well" : `All ${clusters.length} clusters are well`;
}

function card(cluster, nodes) {
  const share = (label, counts, ...good) => {
    const n = good.reduce((sum, state) => sum + (counts[state] ?? 0), 0);
    return total(counts) > 0 && h("div", {}, h("dt", {}, label), h("dd", { class: n < total(counts) && "short" }, number(n), h("span.dim", {}, ` / ${number(total(counts))}`)));
  };
  return h("li.card", { key: cluster.name, class: look(cluster.health).tone },
    h("header", {}, h("h2", {}, h("a", { href: toView("cluster", cluster.name) }, cluster.displayName || cluster.name)), badge(cluster.health)),
    h("p.dim", {}, describe(cluster)),
    cluster.labels && h("p.labels", {}, Object.entries(cluster.labels).map(labelLink)),
    nodes?.length <= tilesPerCard() ? strip(nodes) : bar(cluster.nodes),
    cluster.stale && h("p.dim", {}, withClocks(cluster.stale.message)),
    h("dl.figures", {},
      share("nodes healthy", cluster.nodes, "healthy"),
      share("groups ready", withSignal(cluster), "Ready", "Empty"),
      share("checks in sync", cluster.healthChecks, "InSync")));
}

function labelLink([key, value]) {
  const selector = `${key}=${value}`;
  return h("a", { href: amended({ selector }), title: "Show only the clusters with this label" }, selector);
}

// withSignal counts a cluster's groups, but for those of which nothing can be told.
const withSignal = ({ groups, groupsWithoutSignal = 0 }) => ({ ...groups, Unknown: (groups.Unknown ?? 0) - groupsWithoutSignal });

function chip(cluster) {
  const name = cluster.displayName || cluster.name;
  return h("li", { key: cluster.name }, h("a", { href: toView("cluster", cluster.name), "aria-label": `${name}: ${cluster.health}`, title: cluster.health }, badge(cluster.health, name)));
}

export const describe = (cluster) => [cluster.version, cluster.distribution, cluster.cloud, cluster.paused && "paused"].filter(Boolean).join(" · ");

function bar(counts) {
  const { healthy, ...trouble } = counts;
  return h("div", {},
    h("div.bar", { "aria-hidden": "true" }, verdicts.filter((v) => counts[v]).map((v) => h("span", { class: look(v).tone, "--share": counts[v] }))),
    h("div.badges", {}, verdictCounts(trouble)));
}
