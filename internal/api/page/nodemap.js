// The map of nodes: one tile each, in a row for each pool and a column for each zone.
import { h, memo } from "./dom.js";
import { empty, look, number, pasted } from "./parts.js";
import { toItem } from "./route.js";

const byName = new Intl.Collator("en", { numeric: true }).compare;

// Up to namedUpTo nodes, each tile shows its name; past smallFrom, tiles shrink.
const namedUpTo = 48;
const smallFrom = 800;

// matching returns the nodes that each word of some text fits.
export function matching(nodes, find) {
  const words = pasted(find).toLowerCase().split(/\s+/).filter(Boolean);
  const fits = (n, word) => [n.name, n.verdict, n.reason, plannedText(n), n.pool, n.zone].some((text) => text?.toLowerCase().includes(word));
  return nodes.filter((n) => words.every((word) => fits(n, word)));
}

export function nodeMap(nodes, route) {
  const shown = matching(nodes, route.find);
  if (!shown.length) return empty(nodes.length ? "No node of this cluster matches. The search at the top finds those of other clusters, and gone ones." : "No nodes.");

  const pools = Map.groupBy(shown, (n) => n.pool ?? "");
  const zones = [...new Set(shown.map((n) => n.zone ?? ""))].sort(byName);
  const size = shown.length <= namedUpTo ? "named" : shown.length < smallFrom ? "medium" : "small";
  // The map is one stop for the Tab key: the open node, or else the first in trouble.
  const opened = shown.find((n) => route.open === `node/${n.name}`);
  const entry = opened ?? shown.find((n) => n.verdict !== "healthy") ?? shown[0];

  return h("div.scroll.nodes", {}, h("table.map", { class: size, "--zones": zones.length, ...tileHandlers(route.cluster) },
    h("caption.hidden", {}, "Nodes by pool and zone. Arrow keys move, N goes to the next node in trouble, and Enter explains."),
    h("thead", {}, h("tr", {}, h("td"), zones.map((zone) => h("th", { scope: "col" }, zone || "no zone")))),
    h("tbody", {}, [...pools.keys()].sort(byName).map((pool) => {
      const inZone = Map.groupBy(pools.get(pool), (n) => n.zone ?? "");
      return h("tr", { key: pool },
        h("th", { scope: "row" }, pool || "no pool", h("div.dim", {}, number(pools.get(pool).length))),
        zones.map((zone) => h("td", { key: zone, "data-zone": inZone.has(zone) && (zone || "no zone") }, block(inZone.get(zone) ?? [], size === "named", entry, opened))));
    }))));
}

// block is the nodes of one pool in one zone. An update passes over the blocks that it leaves alone.
function block(nodes, named, entry, opened) {
  const version = JSON.stringify([nodes, named, nodes.indexOf(entry), nodes.indexOf(opened)]);
  return memo("div.tiles", version, () => nodes.sort((a, b) => byName(a.name, b.name)).map((n) => tile(n, named, n === entry, n === opened)));
}

// strip is a cluster's nodes in one block, for its card.
export function strip(nodes) {
  const entry = nodes.find((n) => n.verdict !== "healthy") ?? nodes[0];
  return h("div.tiles.medium", tileHandlers(entry.cluster), nodes.map((n) => tile(n, false, n === entry)));
}

const plannedText = (node) => node.planned && `planned: ${node.planned.by}`;

function tile(node, named, entry, opened) {
  const { tone, sign } = look(node.planned ? "planned" : node.verdict);
  const label = `${node.name}: ${[node.verdict, node.reason, plannedText(node)].filter(Boolean).join(", ")}`;
  return h("button.tile", {
    key: node.name, class: tone, title: label, tabindex: entry ? 0 : -1,
    "aria-label": label, "aria-current": opened && "true",
    "data-name": node.name, "data-verdict": node.verdict, "data-sign": sign,
  }, named && [h("span", {}, node.name), node.planned && h("small", {}, plannedText(node))]);
}

// One pair of handlers serves all of a map's tiles.
function tileHandlers(cluster) {
  return {
    onclick(event) {
      const name = event.target.closest(".tile")?.dataset.name;
      if (name !== undefined) location.hash = toItem(cluster, "node", name);
    },
    onkeydown(event) {
      const move = moves[event.key];
      if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      const tiles = [...event.currentTarget.querySelectorAll(".tile")];
      move(tiles, tiles.indexOf(event.target))?.focus();
    },
  };
}

const moves = {
  ArrowRight: (tiles, i) => tiles[i + 1],
  ArrowLeft: (tiles, i) => tiles[i - 1],
  ArrowDown: (tiles, i) => nearest(tiles, tiles[i], 1),
  ArrowUp: (tiles, i) => nearest(tiles, tiles[i], -1),
  Home: (tiles) => tiles[0],
  End: (tiles) => tiles.at(-1),
  n: (tiles, i) => [...tiles.slice(i + 1), ...tiles].find((t) => t.dataset.verdict !== "healthy"),
};

// nearest returns the closest tile below (1) or above (-1) another.
function nearest(tiles, from, direction) {
  const origin = from.getBoundingClientRect();
  let best, least = Infinity;
  for (const tile of tiles) {
    const box = tile.getBoundingClientRect();
    const ahead = (box.top - origin.top) * direction;
    const distance = ahead + 2 * Math.abs(box.left - origin.left);
    if (ahead > 1 && distance < least) [best, least] = [tile, distance];
  }
  return best;
}
