// Package healthchecks counts the Compute API calls of the built binary, against
// the simulator.
package healthchecks
