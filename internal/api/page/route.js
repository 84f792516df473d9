// The URL's fragment holds all that decides what is shown, so any view can be
// linked to: #/cluster?cluster=prod&at=2026-01-31T14:05:00Z&open=node/web-1

// viewKeys decide what a view loads, and so does the moment, at.
export const viewKeys = ["cluster", "selector", "q", "kind", "before", "after", "by", "span", "until"];
const keys = [...viewKeys, "at", "open", "in", "find", "reason", "fields", "utc"];

// A long list asks for the route at each of its links, so the last one is kept.
let parsed = {};

export function current() {
  if (parsed.hash !== location.hash) parsed = { hash: location.hash, route: parse(location.hash) };
  return parsed.route;
}

function parse(hash) {
  const [path, query] = hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  const params = new URLSearchParams(query);
  return { view: path || "fleet", ...Object.fromEntries(keys.map((key) => [key, params.get(key) ?? ""])) };
}

function format(route) {
  const params = new URLSearchParams(keys.filter((key) => route[key]).map((key) => [key, route[key]]));
  const query = String(params).replaceAll("%2F", "/").replaceAll("%3A", ":");
  return `#/${route.view}${query && "?" + query}`;
}

// amended links to the present view with some things changed.
export const amended = (changes) => format({ ...current(), ...changes });

// atMoment is the change of route that leads to a moment. The empty one is the present.
export const atMoment = (at) => ({ at, before: "", after: "", until: "" });

// toView links to another view of the same moment.
export function toView(view, cluster, more) {
  const { selector, at, utc } = current();
  return format({ view, cluster, selector, at, utc, ...more });
}

// opening is the change of route that opens an item's explanation beside the present view.
export const opening = (cluster, kind, name) => ({ open: `${kind}/${name}`, in: cluster === current().cluster ? "" : cluster });

export const toItem = (cluster, kind, name) => amended(opening(cluster, kind, name));

// openItem returns the item whose explanation a route opens.
export function openItem(route) {
  const [kind, name = ""] = route.open.split(/\/(.*)/s);
  return { cluster: route.in || route.cluster, kind, name };
}

// scopeOf returns the parameters that choose a route's clusters. A view of one
// cluster keeps the selector only for the way back.
export const scopeOf = (route) => (route.cluster ? { cluster: route.cluster } : { "cluster-selector": route.selector });

// The origin leaves out credentials in the page's URL. They must not be copied, and fetch would refuse them.
export const home = location.origin + location.pathname;

// replace changes the view without adding to the browser's history.
export function replace(changes) {
  location.replace(amended(changes));
}
