package api

import (
	"crypto/tls"
	"encoding/json"
	"net"
	"net/http"
	"runtime"

	"golang.org/x/sync/semaphore"
)

const (
	// maxWaiting is how many requests may be in one lane, at work or waiting to be.
	maxWaiting = 256
	// smallReply is the size up to which a reply is never refused: a socket takes it at once.
	smallReply = 64 << 10
	// socketBuffer is how much the kernel may hold for one client, in place of several MiB.
	socketBuffer = 128 << 10
)

// A lane serves one sort of request within limits of its own, so that no number
// of requests of one sort keeps another sort waiting.
type lane struct {
	// what names the lane's requests in a refusal.
	what string
	// waiting and working count requests. sending counts the bytes of replies
	// that their clients have not accepted yet, up to maxSending.
	waiting, working, sending *semaphore.Weighted
	maxSending                int64
}

func newLane(what string, workers int, maxSending int64) *lane {
	return &lane{
		what:       what,
		waiting:    semaphore.NewWeighted(maxWaiting),
		working:    semaphore.NewWeighted(int64(workers)),
		sending:    semaphore.NewWeighted(maxSending),
		maxSending: maxSending,
	}
}

// lanes are all that a server has.
type lanes struct {
	status, present, history *lane
}

func newLanes() lanes {
	return lanes{
		status:  newLane("the status", 2, 32<<20),
		present: newLane("the present", max(4, runtime.GOMAXPROCS(0)/2), 128<<20),
		history: newLane("history", 2, 64<<20),
	}
}

func (l lanes) of(e endpoint, q *request) *lane {
	switch {
	case e.history || q.values.Get("at") != "":
		return l.history
	case e.pattern == "status":
		return l.status
	default:
		return l.present
	}
}

// serve answers a request, or returns the error to answer it with.
func (l *lane) serve(w http.ResponseWriter, q *request, get func(*request) (any, error)) error {
	body, err := l.work(q, get)
	if err != nil {
		return err
	}
	if len(body) > smallReply {
		// A reply that is larger than the limit is sent too, but alone.
		size := min(int64(len(body)), l.maxSending)
		if !l.sending.TryAcquire(size) {
			return errorf(http.StatusTooManyRequests, "other clients have yet to accept their replies about %s, which may take %d MiB together; try again, or ask for less",
				l.what, l.maxSending>>20)
		}
		defer l.sending.Release(size)
	}
	send(w, http.StatusOK, body)
	return nil
}

// work computes and encodes a reply. Only that takes one of the few workers, so
// a client that reads slowly holds none.
func (l *lane) work(q *request, get func(*request) (any, error)) ([]byte, error) {
	if !l.waiting.TryAcquire(1) {
		return nil, errorf(http.StatusTooManyRequests, "%d requests for %s are waiting, which is the limit", maxWaiting, l.what)
	}
	defer l.waiting.Release(1)
	if err := l.working.Acquire(q.Context(), 1); err != nil {
		return nil, err
	}
	defer l.working.Release(1)
	reply, err := get(q)
	if err != nil {
		return nil, err
	}
	return json.Marshal(reply)
}

// LimitSocket is an [http.Server.ConnState] that bounds the kernel's memory for a
// client that has stopped reading. That memory counts against a container's limit.
func LimitSocket(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok && state == http.StateNew {
		_ = tcp.SetWriteBuffer(socketBuffer) // it fails only if the client has gone
	}
}
