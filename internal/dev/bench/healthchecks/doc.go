// Package healthchecks measures the Compute API calls and the processor time of
// the healthcheck worker, against the simulator.
//
//	go test ./internal/dev/bench/healthchecks -bench . -benchtime 1x
//
// docs/performance.md has the figure of Resync, whose project holds 1,000 checks, 1,000
// pools and 2,000 firewall rules. The simulator finishes an operation by its first
// poll, so expect a few more polls for each write from Google.
//
//   - Burst: 1,000 load balancers took one listing. 1,000 annotated Services took none,
//     and three calls each: a get, an insert and a poll.
//   - Flaky: 200 checks took 200 writes, and 3.8 calls each.
//   - QuietProject: a resync took 0.44 to 0.53 s of processor time, most of it
//     decoding. That is 0.97 to 1.01 times the baseline (two runs with -benchtime 3x).
package healthchecks
