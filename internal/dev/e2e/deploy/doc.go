// Package deploy tests the ways to install rollcall: go install, the Helm
// chart, the NATS configuration, the alert rules and the dashboard.
//
// # Spokes
//
//	go test -tags e2e -v -run '^$' -bench Spokes -benchtime 1x -timeout 30m ./internal/dev/e2e/deploy -spokes 1000 -spoke-lease-ttl 30s
//
// Each spoke is the chart's four pods, each with its own TLS connection as the spoke's
// NATS user. Two run the role nodeprobe, on three nodes whose kubelets answer from memory.
// Two hold the lease of the role watch, and publish those nodes. The servers and all pods
// share one process, and the hub is another that runs nodeprobe, capability and triage.
// So the benchmark needs an idle machine, and about 8 GiB.
//
// It starts spokes 25 at a time. Then, for 71 s, it checks that every pod is at work and
// breaks a kubelet in each of 50 spokes. A good run has pods-working at 1, and no lapses
// or replays.
//
// In two good runs on two cores, 1,000 spokes came to work in 139 and 159 s. Servers and
// pods then took 1.5 and 1.6 cores, and the hub 0.2 cores and 220 MiB. All 50 faults became
// findings, with a median delay of 8 s, which is mostly the waits of prober and triage. The
// slowest was last written after 9 s in one run, and 27 s in the other. A third of the profile
// was the servers' search for each consumer's next message, and a sixth was system calls.
//
// With -spoke-lease-ttl 5s, 200 spokes passed too, but took 1.3 cores. A fault became a
// verdict in 3 s and a finding in 7 s, and doctor warned of their heartbeats.
package deploy
