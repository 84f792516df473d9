package beacons

import "math/bits"

// Window is how many tries a [Check] remembers.
const Window = 16

// Check is the latest tries of one thing. The zero value has not been tried.
type Check struct {
	// Tries is how many are remembered, up to [Window].
	Tries int `json:"tries,omitempty"`
	// Failures has a bit set for each that failed. The lowest bit is the latest.
	Failures uint16 `json:"failures,omitempty"`
	// Cause is why the latest failure happened, while one is remembered.
	Cause Cause `json:"cause,omitempty"`
}

// Cause is why a try failed.
type Cause string

const (
	// Passed is the cause of a try that did not fail.
	Passed Cause = ""
	// Timeout means that no connection was made in time, or that a full-size
	// packet or a DNS query got no answer.
	Timeout Cause = "Timeout"
	// Unreachable means that there is no route, or that a router said so.
	Unreachable Cause = "Unreachable"
	// Refused means that the connection was refused or cut: a beacon is
	// restarting, a Service has no endpoints, or a packet filter rejects it.
	Refused Cause = "Refused"
	// Silent means that the connection was made and no answer came. The path
	// works, and the peer's beacon is frozen or short of CPU.
	Silent Cause = "Silent"
	// Stranger means that something other than that node's beacon answered.
	Stranger Cause = "Stranger"
	// ServerFailure means that the resolver answered with an error.
	ServerFailure Cause = "ServerFailure"
	// Guarded means that the address guard forbids the address. Nothing was sent.
	Guarded Cause = "Guarded"
)

// With returns the check after one more try.
func (c Check) With(cause Cause) Check {
	c.Tries = min(c.Tries+1, Window)
	c.Failures <<= 1
	if cause != Passed {
		c.Failures |= 1
		c.Cause = cause
	}
	if c.Failures == 0 {
		c.Cause = Passed
	}
	return c
}

// FailedInARow returns how many of the latest tries all failed.
func (c Check) FailedInARow() int { return bits.TrailingZeros16(^c.Failures) }

// PassedInARow returns how many of the latest tries all passed.
func (c Check) PassedInARow() int { return min(bits.TrailingZeros16(c.Failures), c.Tries) }

// Failed returns how many of the remembered tries failed.
func (c Check) Failed() int { return bits.OnesCount16(c.Failures) }
