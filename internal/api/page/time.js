// How times and lengths of time are written. Every time of day names its zone.
import { current } from "./route.js";

export const second = 1000;
export const hour = 3600 * second;
export const day = 24 * hour;

export const millis = (time) => +new Date(time);
export const iso = (time) => new Date(time).toISOString();

// justBefore returns the last nanosecond before a time's millisecond. The server's
// times are finer than JavaScript's.
export const justBefore = (time) => iso(millis(time) - 1).replace("Z", "999999Z");

export function duration(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)}s`;
  if (seconds < 3 * 3600) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 48 * 3600) return `${Math.floor(seconds / 3600)}h`;
  return `${Math.floor(seconds / 86400)}d`;
}

export const age = (since, now) => duration(Math.max(0, millis(now) - millis(since)) / second);

function formatsIn(timeZone) {
  const format = (options) => new Intl.DateTimeFormat(undefined, { timeZone, hourCycle: "h23", ...options });
  return {
    time: format({ hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short" }),
    minute: format({ hour: "2-digit", minute: "2-digit", timeZoneName: "short" }),
    date: format({ month: "short", day: "numeric" }),
    fullDate: format({ year: "numeric", month: "short", day: "numeric" }),
  };
}

const [local, utc] = [formatsIn(undefined), formatsIn("UTC")];
const formats = () => (current().utc ? utc : local);

// date writes a day, with its year if that could be mistaken.
export const date = (time) => formats()[Math.abs(millis(time) - Date.now()) > 300 * day ? "fullDate" : "date"].format(millis(time));

// clock writes a time, with its day unless that is today. precision is "time" or "minute".
export function clock(time, precision = "time") {
  if (Number.isNaN(millis(time))) return String(time);
  const today = date(time) === date(Date.now());
  return (today ? "" : `${date(time)} `) + formats()[precision].format(millis(time));
}

// withClocks rewrites the RFC 3339 times in one of the server's sentences as clock does.
export const withClocks = (text) => text.replace(/\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)/g, (time) => clock(time));

export const zoneName = (time) => formats().time.formatToParts(millis(time) || 0).find((part) => part.type === "timeZoneName").value;

// toField and fromField convert to and from the value of a datetime-local input.
export function toField(time) {
  if (Number.isNaN(millis(time))) return "";
  const offset = current().utc ? 0 : new Date(time).getTimezoneOffset() * 60 * second;
  return iso(millis(time) - offset).slice(0, 19);
}

export const fromField = (value) => iso(current().utc ? `${value}Z` : value);
