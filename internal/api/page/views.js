// The views, in the order of their tabs. Each has:
//
//   title          its tab's text; a cluster's own view has none
//   load(get, route)
//                  fetches its data, with a get that knows the clusters and the moment
//   show(data, route, changes)
//                  describes its elements
//   listsChanges   whether show needs the changes that led up to the moment
//   pause          the least milliseconds between two loads, if loading is costly
import { availability } from "./availability.js";
import { capabilities } from "./capabilities.js";
import { cluster } from "./cluster.js";
import { fleet } from "./fleet.js";
import { incidents } from "./incidents.js";
import { timeline } from "./timeline.js";
import { workers } from "./workers.js";

export const views = new Map(Object.entries({ fleet, cluster, incidents, availability, timeline, capabilities, workers }));
