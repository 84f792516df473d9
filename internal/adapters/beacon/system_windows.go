package beacon

import (
	"net"
	"syscall"
)

const (
	errConnRefused = syscall.Errno(10061) // WSAECONNREFUSED
	errConnReset   = syscall.WSAECONNRESET
)

// segmentSize gives Ethernet's.
func segmentSize(net.Conn) int { return 1460 }

// useSmallSegments does nothing, as Windows has no such option.
func useSmallSegments(_, _ string, _ syscall.RawConn) error { return nil }
