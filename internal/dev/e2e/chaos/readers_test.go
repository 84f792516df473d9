//go:build e2e

package chaos

import (
	"io"
	"net"
	"strings"
)

// stallReaders asks the last member for all of history, many times over, and reads no answer.
func stallReaders(r *rig) func() {
	address := strings.TrimPrefix(r.members[len(r.members)-1].page, "http://")
	for range 256 {
		conn, err := net.Dial("tcp", address)
		r.must(err)
		r.readers = append(r.readers, conn)
		r.must(conn.(*net.TCPConn).SetReadBuffer(4096))
		path := pick(r, []string{"events", "changes", "live"})
		_, err = io.WriteString(conn, "GET /api/v1/"+path+" HTTP/1.1\r\nHost: localhost\r\n\r\n")
		r.must(err)
	}
	return nil
}

func (r *rig) dropReaders() {
	for _, conn := range r.readers {
		conn.Close()
	}
	r.readers = nil
}
