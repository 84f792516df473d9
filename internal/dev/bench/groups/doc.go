// Package groups measures what the instancegroup role asks of a cloud and of the
// stream, against the simulators, and how its cost and triage's grow with a cluster.
//
//	go test ./internal/dev/bench/groups -bench .
//
// docs/performance.md has the figure of Listing. SharedProject took 25 calls, against
// the baseline's 120. Burst took one listing, one group write and up to 2,000 instance
// writes, since a Node that arrives before its listing is written twice.
//
// The others give processor time in milliseconds, over three runs with -benchtime 20x
// (400x for Join) on a busy machine:
//
//	                500 nodes     5,000 nodes
//	NodeEvent       0.13 to 0.18  0.11 to 0.17
//	Join            0.12 to 0.23  0.12 to 0.18
//	Resync          1.5 to 2.0    12 to 16
//	TakeOver        7.9 to 9.6    86 to 93
//	TriageEvent     0.05 to 0.09  0.05 to 0.07
//	TriageTakeOver  1.3 to 1.7    15 to 23
//
// An event's cost does not grow with the cluster, because instancegroup keeps its join
// of Nodes and machines between passes, and triage reads only the records that carry
// findings. The whole cluster is reassessed when a listing differs, a grace period
// ends, a pool appears or goes, or the NodeClaims or Machines that await a Node change.
// In a group whose nodes differ in version, image or architecture, a join also compares
// them all again.
package groups
