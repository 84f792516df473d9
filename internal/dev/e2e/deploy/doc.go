// Package deploy tests the ways to install rollcall: go install, the Helm
// chart, the NATS configuration, the alert rules and the dashboard.
//
// # Spokes
//
//	go test -tags e2e -v -run '^$' -bench Spokes -benchtime 1x -timeout 30m ./internal/dev/e2e/deploy -spokes 1000 -spoke-lease-ttl 30s
//
// The benchmark adds spokes 25 at a time, and reports how many were at work together.
// The servers and the spokes' pods share one process, so it needs an idle machine.
// With 50 spokes that process took 0.23 cores, and its profile had no large part but
// system calls. At a load average of 11 to 16 on two cores, 200 spokes came to work in
// 102 s. That run then failed, as its own new connection timed out after 2 s. At a load
// of 30, it took over a minute to start 25.
package deploy
