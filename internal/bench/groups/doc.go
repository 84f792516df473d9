// Package groups measures what the instancegroup role asks of a cloud and of the
// stream, against the simulators.
package groups
