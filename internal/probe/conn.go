package probe

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/workers/nodeprobe"
)

// conn is an HTTP/1.1 connection with one request at a time. Unlike
// http.Transport it needs one goroutine, not two, and no buffer for writing:
// a prober holds tens of thousands.
type conn struct {
	socket net.Conn // what is closed, without TLS's farewell, which can block
	stream net.Conn // socket, or TLS over it
	// peer holds what the handshake showed, for every reply.
	peer    nodeprobe.Reply
	expires time.Time

	asked     atomic.Bool // a request awaits its response
	dropped   atomic.Bool // we closed it
	responses chan response
}

type response struct {
	status int
	body   []byte
	last   bool // the server will close the connection
	err    error
}

// read delivers responses until the connection ends. It reports whether the
// peer ended it while no request was waiting.
func (c *conn) read() (unprompted bool) {
	defer close(c.responses)
	defer c.socket.Close()
	limited := &io.LimitedReader{R: c.stream}
	reader := bufio.NewReaderSize(limited, 512)
	for {
		limited.N = maxReplyBytes + 1
		_, err := reader.Peek(1)
		if !c.asked.Swap(false) {
			return !c.dropped.Load()
		}
		r := response{err: err}
		if err == nil {
			r = readResponse(reader)
		}
		if limited.N == 0 {
			r.err = errTooLarge
		}
		_ = c.socket.SetDeadline(time.Time{}) // the next read tells of a closed socket
		c.responses <- r
		if r.err != nil || r.last {
			return false
		}
	}
}

func readResponse(reader *bufio.Reader) response {
	r, err := http.ReadResponse(reader, nil)
	if err != nil {
		return response{err: err}
	}
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	return response{status: r.StatusCode, body: body, last: r.Close, err: err}
}

// exchange sends a request. After an error the connection must be dropped.
func (c *conn) exchange(ctx context.Context, request []byte, deadline time.Time) response {
	c.asked.Store(true)
	_ = c.socket.SetDeadline(deadline) // a closed socket fails the write too
	if _, err := c.stream.Write(request); errors.Is(err, os.ErrDeadlineExceeded) {
		return response{err: err}
	} else if err != nil {
		return response{err: io.EOF}
	}
	select {
	case r, open := <-c.responses:
		if !open {
			return response{err: io.EOF}
		}
		return r
	case <-ctx.Done():
		return response{err: ctx.Err()}
	}
}

func (c *conn) drop() {
	c.dropped.Store(true)
	_ = c.socket.Close()
}
