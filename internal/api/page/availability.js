// How much of their time nodes were up, as bars over time.
import { axis, legend, loadPeriod, spanChoices } from "./bars.js";
import { h } from "./dom.js";
import { choices, count, empty, firstOf, heading, number, objectLink, panel } from "./parts.js";
import { toView } from "./route.js";
import { clock, duration, iso, millis, second } from "./time.js";

const steps = 30;
const mostRows = 500;
const groupings = [["cluster", "Cluster"], ["pool", "Pool"], ["zone", "Zone"], ["node", "Node"]];

// The parts of a bar, from its top.
const parts = [["bad", "unplannedSeconds", "unplanned"], ["info", "plannedSeconds", "planned"], ["unknown", "unknownSeconds", "unobserved"], ["good", "upSeconds", "up"]];

const groupingOf = (route) => route.by || (route.cluster ? "pool" : "cluster");

export const availability = {
  title: "Availability",
  pause: 30 * second,
  async load(get, route) {
    const { span, since, until } = await loadPeriod(get, route, "30d");
    return { span, report: await get("availability", { at: "", since: iso(since), until: route.at && iso(until), by: groupingOf(route), steps, limit: mostRows }) };
  },
  show({ span, report }, route) {
    const period = { span, since: millis(report.since), until: millis(report.until) };
    const [shown, more] = firstOf("availability", report.items, 30);
    return [
      heading("Availability", route, h("div.end", {}, spanChoices(route, period))),
      panel(`By ${report.by}, worst first`, legend(...parts.map(([tone, , text]) => [tone, text])),
        choices("Group by", groupings, groupingOf(route), (by) => ({ by })),
        shown.length === 0 ? empty("No node is known to have existed in this period.") :
          h("ul.rows.barred", {}, h("li.scale", {}, axis(period)), shown.map((item) => row(item, report, route))),
        more || (report.total > shown.length && empty(`These are the worst ${number(shown.length)} of ${number(report.total)}.`))),
      h("p.dim", {}, "Times are summed over nodes, and a node counts only while it existed. Planned and unobserved time count neither for nor against. A bar leads to its incidents."),
    ];
  },
};

// percent never rounds up: a fleet that had an outage does not read 100%.
function percent(share) {
  if (share == null) return "unknown";
  return share === 1 ? "100%" : `${(Math.floor(share * 100_000 + 1e-6) / 1000).toFixed(3)}%`;
}

// losses says how much time was not up, and why.
const losses = (tally) => parts.slice(0, -1).filter(([, field]) => tally[field] > 0).map(([, field, text]) => `${duration(Math.ceil(tally[field]))} ${text}`);

function row(item, report, route) {
  const find = report.by === "cluster" ? "" : item.name;
  const toIncidents = (from, until) => toView("incidents", item.cluster, { find, until, span: `${Math.ceil((millis(until) - millis(from)) / second)}s` });
  return h("li", { key: `${item.cluster} ${item.name}` },
    h("div", {},
      h("div.line", {}, h("span", {}, name(item, report.by, route)), h("strong.figure", {}, percent(item.availability))),
      h("p.facts.dim", {},
        losses(item).map((text) => h("span", {}, text)),
        item.incidents > 0 && h("a", { href: toIncidents(report.since, report.until) }, count(item.incidents, "incident")))),
    h("div.stack", {}, item.steps.map((step, i) => bar(step, toIncidents(step.from, item.steps[i + 1]?.from ?? report.until)))));
}

function name(item, by, route) {
  if (by === "cluster") return h("a", { href: toView("availability", item.cluster, { span: route.span }) }, item.cluster);
  return [by === "node" ? objectLink(item.cluster, "node", item.name) : item.name || `no ${by}`, !route.cluster && h("span.dim", {}, ` in ${item.cluster}`)];
}

// bar draws one step. Trouble is seldom a hundredth of the time, so heights follow the
// cube root of each share: a thousandth still takes a tenth of the bar.
function bar(step, href) {
  const all = parts.reduce((sum, [, field]) => sum + step[field], 0);
  const label = `From ${clock(step.from, "minute")}: ${all === 0 ? "no nodes" : losses(step).join(", ") || "up"}`;
  return h("a", { href, title: label, "aria-label": label, tabindex: -1 },
    parts.map(([tone, field]) => step[field] > 0 && h("i", { class: tone, "--share": (100 * Math.cbrt(step[field] / all)).toFixed(1) })));
}
