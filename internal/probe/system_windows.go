package probe

import "syscall"

const (
	errnoRefused = syscall.Errno(10061) // WSAECONNREFUSED
	errnoReset   = syscall.WSAECONNRESET
)

// openFileLimit gives the number of ephemeral ports, which run out first.
func openFileLimit() int { return 1 << 14 }
