// Package age measures what questions cost, and what a process holds, as history grows.
//
//	task bench -- age/Age
//
// These are milliseconds of processor time, as medians of seven questions or means of three
// starts, in one run on a very busy machine. The target for the ratio is 3 with --at, and
// otherwise 2.
//
//	nodes replaced                      2,000  20,000
//	status                                 44      41
//	explain node                           88      82
//	start-up, one /status and a stop      166     219
//	events of the last 20 replacements     93      67
//	/changes?limit=300                     60      40
//	status --at a recent moment            80      54
//	status --at an old moment              83      74
//
// In one run of HeapAfterChurn, the live heap was 7.9 MiB after 50,000 replaced nodes and
// a sweep, and 7.4 MiB after a restart.
package age
