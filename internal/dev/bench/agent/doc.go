// Package agent measures what runs on every node, the agent and the beacon, on
// Linux. The benchmark against real runtimes needs the build tag lab.
package agent
