// Keeps the document in step with the URL and with the server.
import { follow, get, passing, refusal, serverNow } from "./client.js";
import { h, render } from "./dom.js";
import { explanation, loadExplanation } from "./explain.js";
import { alerts, topBar } from "./frame.js";
import { empty } from "./parts.js";
import { refresher } from "./refresher.js";
import { amended, current, scopeOf, viewKeys } from "./route.js";
import { millis, second } from "./time.js";
import { loadMarks, timeBar } from "./timebar.js";
import { views } from "./views.js";

const keptChanges = 300;
// Results go stale without any event, so a quiet page still reloads this often.
const quietReload = 5 * second;

const element = (id) => document.getElementById(id);

const state = {
  route: {},
  shown: undefined, // {route, data, changes, time}: what the main part shows, which may lag behind route
  failure: undefined, // the Error that keeps it from catching up
  detail: undefined, // the open explanation, or an Error
  recent: undefined, // the latest changes, oldest first
  start: undefined, // when history begins
  marks: undefined, // the incidents and gaps since then
  connection: "connecting", // or live, behind or lost
};

const reloadView = refresher(async (signal) => {
  const { route } = state;
  const ask = (path, params) => get(path, { ...scopeOf(route), at: route.at, ...params }, signal);
  try {
    const view = views.get(route.view);
    if (!view) throw refusal("there is no such view");
    if (millis(route.at) > serverNow() + 5 * second) throw Object.assign(refusal("that moment is in the future"), { until: millis(route.at) });
    const pastChanges = route.at && view.listsChanges && ask("changes", { at: "", until: route.at, limit: keptChanges });
    const [data, changes] = await Promise.all([view.load(ask, route), pastChanges]);
    if (signal.aborted) return;
    state.shown = { route, data, changes: changes?.items, time: serverNow() };
    state.failure = undefined;
  } catch (error) {
    if (signal.aborted) return;
    state.failure = error;
    // What was loaded for another moment must not pass for this one.
    if (state.shown && differ(state.shown.route, route, "at", ...viewKeys)) state.shown = undefined;
  }
}, draw, () => (state.failure ? 0 : views.get(state.route.view)?.pause) || second / 2);

const differ = (a, b, ...keys) => keys.some((key) => a[key] !== b[key]);

const reloadDetail = refresher(async (signal) => {
  const { route, detail } = state;
  if (!route.open) return;
  const reply = await loadExplanation(route, signal).catch((error) => error);
  // While the server is away, the last explanation of the same moment is worth more than an error.
  const keep = reply instanceof Error && state.connection === "lost" && detail?.at === route.at;
  if (!signal.aborted && !keep) state.detail = reply;
}, draw, () => 2 * second);

const reloadRecent = refresher(async (signal) => {
  const reply = await get("changes", { ...scopeOf(state.route), limit: keptChanges }, signal).catch((error) => error);
  if (signal.aborted) return;
  if (reply instanceof Error) return passing(reply) && reloadRecent();
  const last = reply.items.at(-1);
  const newer = (state.recent ?? []).filter((c) => !last || (c.sequence > last.sequence && millis(c.time) >= millis(last.time)));
  state.recent = [...reply.items, ...newer].slice(-keptChanges);
  state.start = reply.start;
  reloadMarks(!state.marks);
}, draw, () => 5 * second);

const reloadMarks = refresher(async (signal) => {
  const reply = await loadMarks(state.route, state.start, signal).catch((error) => error);
  if (signal.aborted) return;
  if (reply instanceof Error) return passing(reply) && reloadMarks();
  state.marks = reply;
}, drawFrame, () => 5 * second);

function reloadLive() {
  if (state.route.at) return;
  reloadView();
  reloadDetail();
}

function onChange(change) {
  const recent = state.recent ?? [];
  if (recent.some((c) => c.sequence === change.sequence && c.time === change.time)) return;
  state.recent = [...recent.slice(1 - keptChanges), change];
  if (change.kind === "incident" || change.kind === "gap") reloadMarks();
  reloadLive();
}

function onPulse({ following, missed, first }) {
  const { connection: before, shown, failure, detail } = state;
  state.connection = following ? "live" : "behind";
  if (missed || first) reloadRecent(first);
  // A request that was under way when the connection died may never be answered.
  if (before === "lost") for (const reload of [reloadView, reloadDetail]) reload(true);
  // A past moment is loaded only once, unless that fails. A moment may also have
  // seemed to be in the future only because the server's clock was not known yet.
  if (failure && (passing(failure) || failure.until <= serverNow())) reloadView();
  if (detail instanceof Error && passing(detail)) reloadDetail();
  if (missed || first || state.connection !== before || !shown || serverNow() - shown.time > quietReload) reloadLive();
  drawFrame();
}

function onLost() {
  state.connection = "lost";
  drawFrame();
}

let stopFollowing;

// A browser allows few connections to one server, so a hidden tab gives its up.
function refollow() {
  stopFollowing?.();
  stopFollowing = document.hidden ? null : follow(scopeOf(state.route), { change: onChange, pulse: onPulse, lost: onLost });
}

let opener; // what had the focus before the explanation took it

function navigate() {
  const before = state.route;
  const route = (state.route = current());
  const changed = (...keys) => differ(route, before, ...keys);
  if (changed("view", "cluster", "selector")) state.shown = undefined;
  if (changed("open", "in", "cluster")) state.detail = undefined;
  if (changed("cluster", "selector")) {
    state.recent = state.start = state.marks = undefined;
    refollow();
  }
  if (changed("view", "at", ...viewKeys)) {
    state.failure = undefined;
    reloadView(true);
  }
  if (changed("open", "in", "cluster", "at")) reloadDetail(true);
  if (route.open && !element("detail").contains(document.activeElement) && changed("open")) opener = document.activeElement;
  draw();

  const turned = before.view && changed("view", "cluster", "before", "after");
  if (turned) for (const scroller of [element("main"), document.documentElement]) scroller.scrollTop = 0;
  if (changed("open", "in")) element("detail").scrollTop = 0;
  if (changed("open", "in") && route.open) element("detail").focus();
  else if (turned) element("main").focus({ preventScroll: true });
  else if (changed("open")) opener?.focus();
}

function draw() {
  const { route, shown, failure, detail, recent } = state;
  drawFrame();
  element("main").ariaBusy = Boolean(shown) && differ(shown.route, route, "at", ...viewKeys);
  // The data may be of an earlier moment than the URL, but the filters and the open item are the URL's.
  render(element("main"), shown
    ? h("div", { key: shown.route.view }, views.get(shown.route.view).show(shown.data, { ...route, at: shown.route.at }, shown.changes ?? recent))
    : !failure && empty("Loading…"));
  element("detail").hidden = !route.open;
  element("detail").ariaBusy = detail?.at !== undefined && detail.at !== route.at;
  render(element("detail"), route.open && explanation(route, detail));
}

// drawFrame draws all but the view and the explanation, and so is cheap.
function drawFrame() {
  const { route, shown, connection } = state;
  const critical = shown?.data.status?.findings.filter((f) => f.severity === "critical" && !f.silencedBy).length;
  document.title = (critical ? `(${critical}) ` : "") + [views.get(route.view)?.title, route.cluster, "rollcall"].filter(Boolean).join(" · ");
  document.body.className = route.at ? "past" : connection;
  render(element("top"), topBar(state));
  render(element("alerts"), alerts(state));
  render(element("time"), timeBar(state));
}

addEventListener("hashchange", navigate);
addEventListener("redraw", draw);
document.addEventListener("visibilitychange", refollow);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && state.route.open) location.hash = amended({ open: "", in: "" });
  if (event.key === "/" && !event.target.matches("input[type=search], input[type=datetime-local]")) {
    event.preventDefault();
    (element("find") ?? element("search")).focus();
  }
});
navigate();
