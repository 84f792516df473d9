// Lists of findings, and of what a person has paused or silenced.
import { h } from "./dom.js";
import { momentLink } from "./moment.js";
import { badge, choices, empty, explainedBy, fleetName, folded, kindName, number, objectLink, panel, rows, shortName } from "./parts.js";
import { opening } from "./route.js";
import { age, clock, withClocks } from "./time.js";

// A list of more than filterFrom findings can be narrowed to one reason.
const filterFrom = 8;

export function findingsPanel(status, route) {
  const byReason = Map.groupBy(status.findings, (f) => f.reason);
  const reasons = [...byReason].map(([reason, found]) => [reason, `${reason} ${number(found.length)}`]);
  const shown = route.reason ? byReason.get(route.reason) ?? [] : status.findings;
  return panel("Findings", number(status.findings.length),
    (route.reason || status.findings.length > filterFrom) && choices("Reason", [["", "All"], ...reasons], route.reason, (reason) => ({ reason })),
    shown.length === 0 ? empty(route.reason ? `No finding of ${route.reason}.` : "No findings.") :
      rows("findings", shown, 20, (f) => finding(f, status.time, { withCluster: !route.cluster, silences: status.silences })));
}

// finding is one row. said is text that stands nearby, and is not repeated.
export function finding(f, now, { withCluster, silences, said = "" }) {
  const own = ["node", "probe", "runtime", "reach", "service", "group", "instance", "healthcheck"].includes(f.kind) && f.name !== "self";
  const target = own ? explainedBy(f.cluster, f.kind, f.name) : ["finding", f.id];
  const silence = silences?.find((s) => s.name === f.silencedBy);
  return h("li.finding", { key: `${f.cluster} ${f.id}` },
    f.silencedBy ? badge("silenced") : badge(f.severity),
    h("div", {},
      h("div", {},
        h("strong", {}, f.reason), " ",
        objectLink(f.cluster, ...target, f.name === "self" ? f.kind : `${kindName(f.kind)} ${shortName(f.kind, f.name)}`),
        withCluster && [" ", h("span.dim.place", {}, `in ${fleetName(f.cluster)}`)],
        f.covers > 0 && h("span.dim", {}, ` · stands for ${f.covers}`)),
      !said.includes(f.message.replace(/\.$/, "")) && h("p", {}, withClocks(f.message)),
      f.silencedBy && h("p", {}, "Silenced", silence ? terms(silence) : ` by ${f.silencedBy}.`),
      h("p.facts", {},
        momentLink(f.since, { cluster: f.cluster, kind: "finding", name: f.id }, `Since ${clock(f.since)}`, own && opening(f.cluster, ...target)),
        f.incident && objectLink(f.cluster, "incident", f.incident, "Incident"))),
    h("time.dim", { datetime: f.since }, age(f.since, now)));
}

// terms says until when a silence holds, who set it, and why.
const terms = (s) => [` until ${clock(s.until, "minute")}`, s.by && `, by ${s.by}`, s.comment ? [": ", h("q", {}, s.comment)] : "."];

// controls lists the pauses and silences in force.
export function controls({ pauses = [], silences = [] }) {
  const notes = [...pauses.map(pauseNote), ...silences.map(silenceNote)];
  return notes.length > 0 && h("div.note", { key: "controls" }, folded(notes, 1));
}

function pauseNote(p) {
  return h("p", {}, h("strong", {}, "Paused: "), `${p.name === "self" ? "all" : p.name} writes in ${fleetName(p.cluster)}`, p.by && `, by ${p.by}`, p.reason && ` (${p.reason})`);
}

function silenceNote(s) {
  const objects = [s.object, s.pattern, s.pools && `pool ${s.pools.join(" or ")}`, s.zones && `zone ${s.zones.join(" or ")}`, s.nodeSelector && `nodes with ${s.nodeSelector}`];
  const target = objects.filter(Boolean).join(", ");
  return h("p", {}, h("strong", {}, "Silenced: "), s.reason || "all findings", target && ` on ${target}`, ` in ${fleetName(s.cluster)}`, terms(s));
}
