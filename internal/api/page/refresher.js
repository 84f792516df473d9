// refresher returns a function that asks for load to run, and then done. Requests
// that come during a run are merged into one, which waits the longer the slower
// the server is. With restart, it drops the run in progress and starts at once.
//
// load is given an AbortSignal. leastPause returns milliseconds.
export function refresher(load, done, leastPause) {
  let controller, timer, busy, again;
  async function run() {
    const { signal } = (controller = new AbortController());
    const began = performance.now();
    [busy, again] = [true, false];
    await load(signal);
    if (signal.aborted) return;
    timer = setTimeout(rest, Math.max(leastPause(), 3 * (performance.now() - began)));
    done();
  }
  function rest() {
    busy = false;
    if (again) run();
  }
  return (restart) => {
    if (busy && !restart) return void (again = true);
    controller?.abort();
    clearTimeout(timer);
    run();
  };
}
