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
// Throughput's raw baseline passes 60,000 to 96,000 events of 1 KB a second, and the ratio
// ranged from 44 to 58% in six runs. The baseline that adds only JSON reached 68 to 82%.
// Of a change's processor time, encoding is 13%, decoding 17%, and comparing it with the
// stored one 4%. The NATS server takes a third.
//
// ColdStart's baseline is a raw last-per-subject read of 0.16 to 0.19 s, and the ratio
// ranged from 2.5 to 3.0 in six runs. Decoding is 45% of the processor time, reading the
// checkpoint 10%, and collecting garbage 10%. With no checkpoint the ratio is 3.2.
//
// These were tried, each in two runs or more, and left out:
//
//   - Asking for an answer only to a batch's last write, and reading the fate of the
//     others in the view, took throughput from 47 to 51%. A sketch that handled no
//     refusals reached 55%.
//   - Handing the view a process's own events undecoded gave 53%, and 60% together
//     with that sketch.
//   - goccy/go-json 0.12 gave a cold start of 2.1, and with unanswered writes a throughput
//     of 55%. Its decoder shares no repeated strings, and Memory's peak was 560 MiB (one run).
//   - Other batch sizes, and publishing many clusters at once, changed nothing.
//
// Timed alone, the decoders of bytedance/sonic, segmentio/encoding and json-iterator were
// within 15% of package fastjson's.
//
// In three runs of Latency, the bare informer's p99 was 13 to 29 ms. With watch and
// nodeprobe alone a verdict took 0.9 to 1.9 ms more, and with every role 0.7 to 4.5 ms.
//
// In two runs of LeaseExpiry, the node was stale after 40.0 and 40.7 s, and fresh 0.1
// and 0.2 s after its renewal.
//
// # Memory
//
// TenTimes took 21 s at the usual size, and 234 s and 4.0 GiB at ten times that. A process
// with every worker has about 5.5 KB of live heap for each node. Over half of that is the
// node's three records and their decoded forms, and an eighth is instancegroup's join. The
// peak comes while the janitor makes checkpoints, and includes 40 to 50 MiB of the binary.
//
// Without the replay that compacts its view, the first of four replicas kept 47%.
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
// The published figure is the median of three runs with nothing else running. That of
// QuietWorkers is from two minutes (-quiet 2m). A profile was 18% collecting garbage,
// 17% unpacking and reading Leases, 21% waking threads, about 25% HTTP/2 and the small
// requests to the API servers, and 6% heartbeats.
//
// Waking an idle process costs more than a small piece of work does, so whatever is
// periodic shares a tick. With Kubernetes' own protobuf decoder for Leases, a run took
// 2.4% of a core more.
//
// The role network is never quite at rest: it asks and judges every node every 6 s.
// With 1,000 nodes (Quiet/beacons, -quiet-clusters 2 -quiet 1m), the process took 1.1%
// of a core, against 0.5% without that role (one run each, on a busy machine). That
// leaves out the requests themselves, since the guard refuses the beacons' addresses.
package pipeline
