// Package probes measures node probing with the built binary, on Linux. The
// benchmarks against real kubelets need the build tag lab.
//
//	go test -tags lab -run '^$' -bench NAME -benchtime 1x ./internal/dev/bench/probes
//
// docs/performance.md has the main figures, and these explain them. Each is from one
// run, unless it is a range.
//
//   - Detection: a freeze shows only to the next probe, so its time varies by up to
//     --probe-interval.
//   - FalseAlarms: twenty stalls of 1 s took 36 probes, 40 s of 1% loss 1,689, and 10 s
//     of frozen NATS 10.
//   - Starved: there was no false alarm. A build that believes every timeout raised 34.
//   - CPU: the target is a fifteenth of blackbox_exporter, which is scraped back to
//     back without compression, its cheapest way. With 100 nodes a probe took 459 to
//     470 µs, and 1,442 to 1,481 µs on a fresh connection each time. So the saving
//     comes from kept connections. A redial is a full handshake, since a resumed
//     session would not show the kubelet's present certificate.
//   - Scale: all nodes were healthy 5.9 s after the start. A kubelet was probed every
//     2.84 s on average, and every 2.76 s while 500 others were frozen.
//   - LowFileLimit: probes came every 2.8 s, no verdict changed, and the finding
//     LowFileLimit was raised.
package probes
