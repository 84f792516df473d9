// Package agent measures what runs on every node, the agent and the beacon, on
// Linux. The benchmark against real runtimes needs the build tag lab.
//
//	go test -tags lab ./internal/dev/bench/agent -bench . -benchtime 1x -timeout 20m
//
// docs/performance.md has the main figures, and these explain them. Each is from one
// run.
//
//   - Detection: by its timers the agent takes 2.6 s for a killed runtime, and 2.5 to
//     4.5 s for a frozen one.
//   - Footprint: only 13 MiB are private. The rest is clean pages of the binary, which
//     the kernel can drop. An empty node took 0.12% of a core and 52 MiB. With gRPC's
//     stock codec in place of the agent's, which decodes only the ID and state of known
//     containers, 250 pods took 0.90%.
//   - Fleet: 30 quiet seconds added no consumer and no event. The server took 17% of a
//     core and 448 MiB. All agents answered a prober within 1.5 s, and refilled a wiped
//     stream in 22 s.
//   - Beacon: private is RssAnon, and the rest of what is resident is pages of the
//     stripped binary. The beacon was asked every 2 s. Loopback has no CNI or Service
//     rules, so the kernel's part will be higher on a node.
package agent
