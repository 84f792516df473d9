// The page's side of the API. Paths are relative, so it works under a proxy's prefix.
import { home } from "./route.js";

function url(path, params) {
  const target = new URL(`api/v1/${path}`, home);
  target.search = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
  return target;
}

// skew is the server's clock less the browser's, to within a second.
let skew = 0;
export const serverNow = () => Date.now() + skew;

function unreachable() {
  throw new Error("rollcall cannot be reached");
}

// get fails with an Error that a person can read. It has a status if the server answered.
export async function get(path, params, signal) {
  const response = await fetch(url(path, params), { signal }).catch(unreachable);
  const ahead = Date.parse(response.headers.get("Date")) - Date.now();
  if (Math.abs(ahead - skew) > 2000) skew = ahead;
  if (response.ok) return response.json().catch(unreachable);
  const problem = await response.json().catch(() => ({}));
  throw Object.assign(new Error(problem.error ?? `${response.status} ${response.statusText}`), { status: response.status });
}

// passing reports whether the request that met an error may succeed later.
export const passing = (error) => !error.status || error.status === 429 || error.status >= 500;

// refusal is an error for what no request could show.
export const refusal = (message) => Object.assign(new Error(message), { status: 400 });

// silence is how long, in milliseconds, the server's pulse may stay away.
const silence = 6000;
const retryAfter = 1500;

// follow reports the changes in a scope of clusters, until the function that it
// returns is called. A connection that is lost, or merely silent, is replaced.
export function follow(scope, { change, pulse, lost }) {
  let source, timer;
  const stop = () => {
    clearTimeout(timer);
    source.close();
  };
  const expect = () => {
    clearTimeout(timer);
    timer = setTimeout(drop, silence);
  };
  function drop() {
    stop();
    timer = setTimeout(connect, retryAfter);
    lost();
  }
  function connect() {
    let first = true;
    source = new EventSource(url("live", scope));
    source.onerror = drop;
    source.onmessage = (event) => change(JSON.parse(event.data));
    source.addEventListener("pulse", (event) => {
      expect();
      const { following, missed } = JSON.parse(event.data);
      pulse({ following, missed, first });
      first = false;
    });
    expect();
  }
  connect();
  return stop;
}
