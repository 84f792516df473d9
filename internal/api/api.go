// Package api serves rollcall's read-only HTTP API and the page that is built
// on it.
//
// Requests read the process's view and never write to it. They are worked on a
// few at a time, each sort in its own [lane], and then sent under a deadline. So
// no client, however slow or eager, holds up the pipeline.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream"
)

// prefix begins the path of every endpoint.
const prefix = "/api/v1/"

const (
	// writeTimeout is how long a client may take to accept one piece of a reply.
	writeTimeout = 30 * time.Second
	writeChunk   = 256 << 10
	// maxFollowers limits the open event streams, each of which costs NATS a consumer.
	maxFollowers = 256
)

// Options say what the API serves.
type Options struct {
	// Mirror holds every kind of event.
	Mirror *stream.Mirror
	// Clusters are the only clusters that Mirror holds. Empty means all.
	Clusters []string
	// Present returns the state of Mirror's view.
	Present func() *report.State
	// Past returns the state of some clusters, or all, at a moment.
	Past func(ctx context.Context, at time.Time, clusters []string) (*report.State, error)
}

type server struct {
	Options
	lanes lanes
	// following counts the open event streams. encoding lets one of them work at
	// a time, so that together they take one processor at most.
	following, encoding *semaphore.Weighted
	past                pastCache
	names               nameCache
}

// Register adds the API and the page to mux. It guards nothing: see [Guard].
func Register(mux *http.ServeMux, opts Options) {
	s := &server{
		Options:   opts,
		lanes:     newLanes(),
		following: semaphore.NewWeighted(maxFollowers),
		encoding:  semaphore.NewWeighted(1),
	}
	for _, e := range s.endpoints() {
		mux.Handle("GET "+prefix+e.pattern, s.handler(e))
	}
	mux.HandleFunc(prefix, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			fail(w, r, errorf(http.StatusMethodNotAllowed, "the API is read-only"))
			return
		}
		fail(w, r, errorf(http.StatusNotFound, "there is no such endpoint; see %sopenapi.json", prefix))
	})
	registerPage(mux)
}

// endpoint is one route. The mux and the OpenAPI document are both made from it.
type endpoint struct {
	// pattern follows prefix, in the syntax of http.ServeMux.
	pattern string
	summary string
	// params are the query parameters that it takes. Any other is refused.
	params []param
	// reply is a value of the type that get returns, or that follow sends as data.
	reply any
	// history says that get reads stored history, even when it is given no past moment.
	history bool
	// An endpoint has get or follow.
	get    func(*request) (any, error)
	follow func(*request, *eventStream) error
}

func (s *server) handler(e endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		q, err := s.parse(r, e.params)
		switch {
		case err != nil:
		case e.follow != nil:
			err = s.serveStream(w, q, e.follow)
		default:
			err = s.lanes.of(e, q).serve(w, q, e.get)
		}
		if err != nil {
			fail(w, r, err)
		}
	}
}

func send(w http.ResponseWriter, code int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = write(w, append(body, '\n')) // the client is gone, and cannot be told
}

// write fails if the client stops reading.
func write(w http.ResponseWriter, data []byte) error {
	control := http.NewResponseController(w)
	for chunk := range slices.Chunk(data, writeChunk) {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // only a test's recorder has none
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	return control.Flush()
}

// Problem is the body of every reply that is not a success.
type Problem struct {
	// Message says what is wrong.
	Message string `json:"error"`
	// Code repeats the HTTP status.
	Code int `json:"code"`
}

// problemError is an error that chooses its own status.
type problemError Problem

func (p *problemError) Error() string { return p.Message }

func errorf(code int, format string, args ...any) error {
	return &problemError{Code: code, Message: fmt.Sprintf(format, args...)}
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	// An error that is not the client's mistake means that the stream is out of reach.
	problem := Problem{Message: err.Error(), Code: http.StatusServiceUnavailable}
	switch own, ok := errors.AsType[*problemError](err); {
	case ok:
		problem.Code = own.Code
	case errors.Is(err, report.ErrNoKind), errors.Is(err, report.ErrNotFound):
		problem.Code = http.StatusNotFound
	case errors.Is(err, report.ErrBadQuery), errors.Is(err, report.ErrAmbiguous):
		problem.Code = http.StatusBadRequest
	default:
		zerolog.Ctx(r.Context()).Debug().Err(err).Str("path", r.URL.Path).Msg("a request failed")
	}
	if problem.Code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "10")
	}
	body, _ := json.Marshal(problem) // a string and a number
	send(w, problem.Code, body)
}
