// What the views that draw bars over time share.
import { refusal, serverNow } from "./client.js";
import { h } from "./dom.js";
import { choices } from "./parts.js";
import { clock, date, day, hour, millis, second } from "./time.js";

const spans = [["10m", "10 min"], ["1h", "Hour"], ["24h", "Day"], ["7d", "Week"], ["30d", "30 days"], ["90d", "90 days"], ["365d", "Year"]];
const units = { s: second, m: 60 * second, h: hour, d: day };

// lengthOf returns a span in milliseconds, or NaN if it is malformed.
function lengthOf(span) {
  const [, amount, unit] = span.match(/^([1-9]\d{0,7})([smhd])$/) ?? [];
  return amount * units[unit];
}

// loadPeriod returns the time that a route spans, which ends at the moment shown. Unless
// the route says, it is the usual span, or a shorter one while history is young.
export async function loadPeriod(get, route, usualSpan) {
  const until = millis(route.until || route.at || serverNow());
  let { span } = route;
  if (!span) {
    const { start } = await get("changes", { at: "", limit: 1 });
    span = ["10m", "1h", "24h"].find((short) => lengthOf(short) > until - millis(start)) ?? usualSpan;
  }
  const since = Math.max(0, until - lengthOf(span));
  if (Number.isNaN(since)) throw refusal("that is not a period of time");
  return { span, since, until };
}

export const spanChoices = (route, period) => choices("Period", spans, route.span || period.span, (span) => ({ span, until: "" }));

// axis labels the start, the middle and the end of a period.
export function axis({ since, until }) {
  const length = until - since;
  const label = (time) => (length > 10 * day ? date(time) : clock(time, length > 5 * units.m ? "minute" : "time"));
  return h("div.axis.dim", {}, [since, since + length / 2, until].map((time) => h("span", {}, label(time))));
}

// lane draws stretches of a period. Each is a tone, a start, and an end unless it goes on.
export function lane({ since, until }, stretches) {
  const position = (time) => Math.min(1, Math.max(0, (millis(time) - since) / (until - since) || 0));
  return h("div.lane", { "aria-hidden": "true" }, stretches.map(([tone, from, to = until]) =>
    h("i", { class: tone, "--at": position(from).toFixed(4), "--length": (position(to) - position(from)).toFixed(4) })));
}

// legend says what the tones of some bars mean.
export const legend = (...entries) => h("div.legend", {}, entries.map(([tone, text]) => h("span", {}, h("i", { class: tone }), text)));
