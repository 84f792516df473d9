// Finding moments in history: where some trouble first shows, and the next change.
import { get } from "./client.js";
import { h } from "./dom.js";
import { amended, atMoment, scopeOf } from "./route.js";
import { iso, justBefore, millis } from "./time.js";

// firstShown returns the first moment that shows a finding or an incident. It dates
// from its first symptom, at which the verdict had yet to change.
export async function firstShown(began, { cluster, kind, name }) {
  const reply = await get("changes", { cluster, kind, name, since: began, after: "0", limit: 1 }).catch(() => undefined);
  const first = reply?.items[0];
  return first && first.action !== "deleted" ? first.time : began;
}

// momentLink leads to the first moment of a finding or an incident, with more changes of route.
export function momentLink(began, object, text, more) {
  const to = (at) => amended({ ...atMoment(at), ...more });
  async function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const from = location.hash;
    const at = await firstShown(began, object);
    if (location.hash === from) location.hash = to(at); // or else the person has gone elsewhere meanwhile
  }
  return h("a.moment", { href: to(began), title: "Show this moment", onclick }, text);
}

// lookAhead is among how many changes a step looks for one that is more than bookkeeping.
const lookAhead = 50;

// nearestChange returns the time of the change before (-1) or after (1) a route's
// moment, or undefined if there is none.
export async function nearestChange(route, direction) {
  const from = direction < 0 ? { until: route.at && justBefore(route.at) } : { since: iso(millis(route.at) + 1), after: "0" };
  const { items } = await get("changes", { ...scopeOf(route), ...from, limit: lookAhead });
  const nearestFirst = items.toSorted((a, b) => direction * (millis(a.time) - millis(b.time)));
  const nearest = nearestFirst.find((c) => c.sentence) ?? nearestFirst.at(-1);
  // The step takes in the whole millisecond, as the next one begins after it.
  return nearest && items.findLast((c) => millis(c.time) === millis(nearest.time)).time;
}
