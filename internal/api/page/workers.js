// The worker pools, and what keeps failing in them.
import { h } from "./dom.js";
import { badge, count, empty, heading, number, panel, table } from "./parts.js";
import { age } from "./time.js";

export const workers = {
  title: "Workers",
  async load(get) {
    const [status, members, failures] = await Promise.all(["status", "workers", "failures"].map((path) => get(path)));
    return { status, members, failures };
  },
  show({ status, members, failures }, route) {
    const pools = [...Map.groupBy(members.items, (m) => m.role)].sort(([a], [b]) => a.localeCompare(b));
    const missing = status.findings.filter((f) => f.reason === "NoWorker");
    return [
      heading("Worker pools", route, !route.at && h("span.dim", {}, `The stream is ${Math.round(status.streamFill * 100)}% full.`)),
      missing.slice(0, 10).map((f) => h("p.note", {}, badge(f.severity), ` ${f.cluster}: ${f.message}`)),
      route.at ? empty("Who was at work is not recorded. Go live to see the pools.") : !pools.length && empty("No worker is running."),
      h("div.columns", { key: "pools" }, pools.map(([role, pool]) =>
        panel(role, count(pool.length, "member"), table(["Member", "Partitions", "Clusters", "Queued", "Heard"],
          pool.map((m) => [m.name, number(m.partitions), clusterNames(m.clusters), number(m.queued), `${age(m.heartbeat, status.time)} ago`]))))),
      panel("Failing keys", number(failures.items.length), !failures.items.length ? empty("Nothing keeps failing.") :
        table(["Cluster", "Role", "Key", "Attempts", "Error"], failures.items.slice(0, 200).map((f) => [f.cluster, f.role, f.key, f.attempts, f.error]))),
    ];
  },
};

const clusterNames = (names) => (names.length <= 3 ? names.join(", ") : h("details", {}, h("summary", {}, count(names.length, "cluster")), names.join(", ")));
