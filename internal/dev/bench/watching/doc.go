// Package watching holds the benchmarks of the watch role and of files.
//
//	go test ./internal/dev/bench/watching -run '^$' -bench Memory -benchtime 1x
//	go test ./internal/dev/bench/watching -run '^$' -bench Listing -benchtime 5x -count 2
//	go test -tags e2e ./internal/dev/bench/watching -run '^$' -bench ServerCost -benchtime 1x -timeout 20m -cost 2m
//	task bench -- watching/Files
//
// docs/performance.md has the main figures, and these explain them.
//
// Memory takes the live heap of a child process with 5,000 Nodes, less that of an empty
// cluster. Its target is a third of the informer's. A Node's JSON is 3.3 KB without
// images, and 7.9 KB with 25. It follows five DigitalOcean workers in the test data of
// replicatedhq/troubleshoot, which have 14 labels, 7 annotations and 5 conditions each.
// The watcher holds each node twice, trimmed and as its last event. From 128 nodes on
// both are compressed, so nodes that have less in common take more. Beside any other
// role the events stay uncompressed, and a node takes 2.7 to 2.8 KB.
//
// Listing took 88 to 96 µs of processor time for each Node of 7.9 KB, and the dynamic
// client 520 to 579 µs (two runs).
//
// ServerCost has 1,000 Nodes, of which one is dead. The others renew their Leases every
// 10 s, and repeat their status every five minutes. Each time is what a server spends
// beyond the 4.6 s a minute of the one with no client, so it is a small difference of
// two large ones. Bytes are counted both ways on the wire, and etcd's share is not
// counted. At its start rollcall moved 0.8 MB, and the informers 0.6 MB.
//
// Files read JSON at 57 MB/s and YAML at 12 MB/s, in 1.5 and 1.0 times the baseline's
// time (two runs).
//
// TestWatch in internal/dev/e2e logs how soon a sync is broken. In four runs that took
// 0.4 to 0.6 s after the API server was killed, and 9.2 to 11.6 s after it was frozen.
package watching
