// Lists of changes, told in sentences.
import { h } from "./dom.js";
import { empty, fleetName, kindName, look, number, objectLink } from "./parts.js";
import { amended, atMoment } from "./route.js";
import { clock, millis, second } from "./time.js";

// Changes that say the same of several objects within this time share a row.
const burst = 30 * second;

// changeList shows changes, newest first. undefined means not loaded yet. The options are:
//
//   most         the number of rows
//   withCluster  name each change's cluster
//   fields       show every change, with the fields that it changed
//   about        an object, as "node web-1", that need not be named
//   said         text that stands nearby, and is not repeated
//   toMoment     returns the link of a change's time
export function changeList(changes, options) {
  if (!changes) return empty("Loading…");
  const newestFirst = changes.toReversed();
  const told = newestFirst.filter((c) => c.sentence && !(c.kind === "finding" && options.said?.includes(c.sentence.slice(0, -1))));
  const groups = options.fields ? newestFirst.map((c) => [c]) : bursts(told);
  if (!groups.length) return empty(changes.length ? "Only bookkeeping has changed." : "No changes.");
  return h("ol.rows.changes", {}, groups.slice(0, options.most).map((group) => row(group, options)));
}

function bursts(changes) {
  const groups = [];
  const latest = new Map();
  for (const c of changes) {
    const key = [c.cluster, c.kind, c.sentence].join("\n");
    const group = latest.get(key);
    if (group && millis(group.at(-1).time) - millis(c.time) < burst && !group.some((other) => other.name === c.name)) {
      group.push(c);
    } else {
      groups.push([c]);
      latest.set(key, groups.at(-1));
    }
  }
  return groups;
}

function row([c, ...others], { withCluster, fields, about, toMoment = ({ time }) => amended(atMoment(time)) }) {
  const { tone, sign } = lookOf(c);
  const { kind, name, reason } = subjectOf(c);
  const named = `${kindName(kind)} ${name}` !== about;
  return h("li", { key: `${c.sequence} ${c.time}` },
    h("a.when", { href: toMoment(c), title: "Show this moment" }, clock(c.time)),
    h("span.mark", { class: tone, "aria-hidden": "true" }, sign),
    h("div", {},
      h("span.subject", {},
        reason && h("strong", {}, `${reason} `),
        named && [h("span.dim", {}, kindName(kind)), name !== "self" && kind !== "gap" && [" ", link(c)], " "],
        withCluster && h("span.dim.place", {}, `in ${fleetName(c.cluster)}`)),
      h("p", {}, c.sentence),
      others.length > 0 && h("details", {}, h("summary", {}, `The same for ${number(others.length)} more`), h("p.facts", {}, others.map(link))),
      fields && h("p.dim.diff", {}, `${c.kind} ${c.action}`, c.summary && `: ${c.summary.replaceAll(" -> ", " → ")}`)));
}

// subjectOf returns what a change is about. A finding is named KIND/NAME/REASON, and a write ROLE/NAME.
function subjectOf(change) {
  const parts = change.name.split("/");
  if (change.kind === "finding" && parts.length > 2) return { kind: parts[0], name: parts.slice(1, -1).join("/"), reason: parts.at(-1) };
  if (change.kind === "write" && parts[0] === "healthcheck") return { kind: "healthcheck", name: parts.slice(1).join("/") };
  return change;
}

function link(change) {
  const { kind, name } = subjectOf(change);
  return objectLink(change.cluster, kind, name);
}

// stateOf returns the state that a change led to, if it names one.
function stateOf(change) {
  if (change.action === "invalid") return "invalid";
  if (change.summary === "resolved" || change.fields?.some((f) => f.path === "recovered" && f.new)) return "resolved";
  const field = change.fields?.find((f) => ["verdict", "state", "status", "severity", "outcome"].includes(f.path));
  return field?.new ?? change.summary.match(change.kind === "finding" ? /^(\w+):/ : /^(?:verdict|state|status|severity)=(\w+)/)?.[1];
}

function lookOf(change) {
  const state = change.kind === "gap" ? "unknown" : stateOf(change);
  return state === "unknown" || look(state).sign !== "?" ? look(state) : { tone: "muted", sign: "·" };
}
