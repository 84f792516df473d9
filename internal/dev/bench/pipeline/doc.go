// Package pipeline measures the way from a change to its result, each time
// beside a baseline that does the least that any such program must.
//
//	task bench -- pipeline
//
// NATS runs in the benchmark's process. The usual size is 100 clusters with 50,000
// nodes and 10,000 Services. docs/performance.md has the main figures, and these
// explain them.
//
// # Changes and starts
//
// Throughput's baseline passes 58,000 to 73,000 events of 1 KB a second, and the ratio
// ranged from 41 to 47% in six runs. An event is encoded once and decoded by the worker,
// which take 10 to 14 µs of processor time each. Encoding is encoding/json's, since
// package events uses only the standard library. Comparing it with the stored one takes
// 2.5 µs. The published figure is from a build that compared by encoding both, in 13.5 µs.
//
// ColdStart's baseline is a raw last-per-subject read of 0.17 to 0.23 s, and the ratio
// ranged from 3.3 to 3.6 in six runs. Decoding is about 40% of the processor time, and
// receiving about 30%.
//
// In three runs of Latency, the bare informer's p99 was 13 to 29 ms. With watch and
// nodeprobe alone a verdict took 0.9 to 1.9 ms more, and with every role 0.7 to 4.5 ms.
//
// In two runs of LeaseExpiry, the node was stale after 40.0 and 40.7 s, and fresh 0.1
// and 0.2 s after its renewal.
//
// # Memory
//
// TenTimes took 14.7 s and 935 MiB at the usual size. A process with every worker has
// about 7 KB of live heap for each node. Half of that is the node's three records and
// their decoded forms, and a sixth is instancegroup's join.
//
// # Against the plain way
//
// Two parts of the pipeline were each run twice in turn with the plain library way, on
// a busy machine.
//
//   - With package fastjson, ColdStart took 1.6 and 1.8 s of processor time. With
//     encoding/json it took 2.3 and 2.4 s.
//   - With package lease's startLimiter, TenTimes's start with 200 clusters took 28 and
//     30 s of processor time, and 1.5 and 1.6 GiB. With a semaphore held for up to 100
//     ms it took 41 and 43 s, and 2.1 and 2.3 GiB, and in one run the leases lapsed.
//
// # At rest
//
//	go test ./internal/dev/bench/pipeline -run '^$' -bench 'Quiet$/stale' -benchtime 1x -timeout 20m
//
// One process runs every role against 100 simulated API servers, over TLS and HTTP/2,
// while the nodes renew 5,000 Leases a second. The cloud holds no groups, and the
// janitor's hourly sweep falls outside the four minutes that are measured. The flags
// -quiet and -quiet-clusters shorten the run and shrink the fleet.
//
// The published figure is from two minutes on a busy machine, with the profiler on and
// the last writes of the start included. That build had no webhook, listed Leases every
// 25 s and decoded them whole, and had the prober read each cluster once a minute. Its
// profile was 19% listing Leases, 19% collecting garbage, 17% requests, 14% waking
// threads, 6% heartbeats and 5% the prober's reading. The figure of QuietWorkers
// predates the checks of the control plane, the role balancer and the pool's present
// queue.
//
// Three builds ran side by side with 10 clusters, for two minutes on an overloaded
// machine. The present one took 1.58% of a core. With GOGC=100 it took 1.33%, and with
// Kubernetes' own protobuf decoder for Leases 1.62%.
//
// The role network is never quite at rest: it asks and judges every node every 6 s.
// With 1,000 nodes (Quiet/beacons, -quiet-clusters 2 -quiet 1m), the process took 1.1%
// of a core, against 0.5% without that role (one run each, on a busy machine). That
// leaves out the requests themselves, since the guard refuses the beacons' addresses.
package pipeline
