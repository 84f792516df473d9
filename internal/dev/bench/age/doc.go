// Package age measures what questions cost, and what a process holds, as history grows.
//
//	task bench -- age/Age
//
// These are milliseconds of processor time, as means of five questions or three starts,
// in one run on a very busy machine. The target for the ratio is 3 with --at, and
// otherwise 2.
//
//	nodes replaced                      2,000  20,000
//	status                                 66      79
//	explain node                           97     109
//	start-up, one /status and a stop      178     200
//	events of the last 20 replacements    103     197
//	/changes?limit=300                    118     110
//	status --at a recent moment           220     228
//	status --at an old moment             140     533
//
// In that run the server counted each reading's pending events block by block, which
// the readers' filter spares it. HeapAfterChurn has no result yet.
package age
