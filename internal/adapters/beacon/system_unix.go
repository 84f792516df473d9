//go:build unix

package beacon

import (
	"net"
	"syscall"
)

const (
	errConnRefused = syscall.ECONNREFUSED
	errConnReset   = syscall.ECONNRESET
)

// segmentSize returns how many bytes fill one packet of a connection.
func segmentSize(conn net.Conn) int {
	size := 1460 // Ethernet's
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return size
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if own, err := syscall.GetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG); err == nil {
				size = own
			}
		})
	}
	return size
}

// useSmallSegments keeps both ends of a connection to the packets that every path carries.
func useSmallSegments(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) {
		_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 536) // macOS refuses it before connecting
	})
}
