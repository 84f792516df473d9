// What stands above every view: the tabs, the search, and the alerts.
import { passing, serverNow } from "./client.js";
import { copyButton } from "./copy.js";
import { h } from "./dom.js";
import { badge, folded } from "./parts.js";
import { amended, atMoment, home, toView } from "./route.js";
import { searchBox } from "./search.js";
import { clock, iso, millis, withClocks } from "./time.js";
import { views } from "./views.js";

export function topBar(state) {
  const { route } = state;
  // Every tab but the fleet's stays with the cluster.
  const tab = (name, text) => h("a", { key: name, href: toView(name, name === "fleet" ? "" : route.cluster), "aria-current": route.view === name && "page" }, text);
  return [
    h("a.brand", { href: toView("fleet") }, h("img", { src: "page/icon.svg", alt: "" }), "rollcall"),
    h("nav", { "aria-label": "Views" }, [...views].map(([name, { title = route.cluster }]) => title && tab(name, title))),
    searchBox(route),
    !route.cluster && h("input", {
      key: "selector", id: "selector", type: "search", placeholder: "Labels, as env=prod", "aria-label": "Choose clusters by a label selector",
      value: route.selector, onchange: (event) => (location.hash = amended({ selector: event.target.value.trim() })),
    }),
    copyButton("link", "Copy link", "Copy a link to this moment", () => home + amended({ at: route.at || liveMoment(state) })),
    h("span", { key: "connection", id: "connection", role: "status" }, connectionBadge(state)),
  ];
}

// liveMoment returns the moment that a live page shows, by the server's clock.
function liveMoment({ shown, detail }) {
  const told = [shown?.data.status?.time, detail?.time].filter(Boolean);
  return told.sort((a, b) => millis(a) - millis(b)).at(-1) ?? iso(shown?.time ?? serverNow());
}

// refused reports whether the server has answered, and will not show what the URL asks for.
const refused = ({ failure }) => Boolean(failure) && !passing(failure);

function connectionBadge(state) {
  if (refused(state)) return badge("none", "Nothing shown");
  if (state.connection === "lost") return badge("broken", "Disconnected");
  if (state.route.at) return badge("info", "The past");
  if (state.connection === "behind") return badge("warning", "Not following the stream");
  return state.connection === "live" ? badge("ok", "Live") : badge("unknown", "Connecting");
}

export function alerts(state) {
  const { route, shown, failure } = state;
  const lost = state.connection === "lost" && !refused(state);
  const goLive = route.at && h("a", { href: amended(atMoment("")) }, "Go live");
  const past = shown?.route.at ? shown.data.status?.time ?? shown.route.at : route.at;
  const notes = new Set(Object.values(shown?.data ?? {}).flatMap((reply) => reply?.notes ?? []));
  return [
    lost && h("p.bad", {}, h("strong", {}, "Disconnected. "), shown && !route.at && `This is how things stood at ${clock(shown.time)}. `, "Trying again…"),
    failure && !lost && h("p.bad", {}, h("strong", {}, `Cannot show ${route.at ? clock(route.at) : "this view"}: `), failure.message.replace(/\.?$/, ". "), goLive),
    past && !failure && h("p.info", {}, h("strong", {}, `Showing ${clock(past)}. `), goLive),
    folded([...notes].map((note) => h("p.warning", {}, withClocks(note))), 2),
  ];
}
