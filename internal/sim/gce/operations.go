package gce

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Write is a change that a client of the API made.
type Write struct {
	// Verb is insert, update, patch or delete.
	Verb string
	// Path names the resource, from projects/ on.
	Path string
	// Time is when it took effect.
	Time time.Time
}

// operations is the server's state of writes.
type operations struct {
	delay     time.Duration
	byPath    map[string]Object
	byRequest map[string]Object
	writes    []Write
}

// SetOperationDelay makes each write take effect only after a delay, whether
// or not its caller still waits. By default it is done by the first poll.
func (s *Server) SetOperationDelay(delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delay = delay
}

// Writes returns every change made through the API, in order. Refused, failed
// and repeated requests are in [Server.Calls] only.
func (s *Server) Writes() []Write {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.writes)
}

func (s *Server) routeOperations() {
	s.byPath, s.byRequest = map[string]Object{}, map[string]Object{}
	for _, scope := range []string{"global", "regions/{region}", "zones/{zone}"} {
		s.handle("GET "+scope+"/operations/{name}", "operations", "get", func(r *request) (any, error) {
			if operation, ok := s.byPath[r.path]; ok {
				return operation, nil
			}
			return nil, notFound(r.path)
		})
	}
}

// once serves a write, unless its request id has been seen: then the reply is
// the first request's operation.
func (s *Server) once(serve func(*request) (any, error)) func(*request) (any, error) {
	return func(r *request) (any, error) {
		if r.RequestID == "" {
			return serve(r)
		}
		if id, err := uuid.Parse(r.RequestID); err != nil || id == uuid.Nil {
			return nil, invalid("requestId", r.RequestID, "Must be a UUID other than zero.")
		}
		if operation, ok := s.byRequest[r.RequestID]; ok {
			return operation, nil
		}
		return serve(r)
	}
}

// start returns a RUNNING operation that calls apply, with s.mu held, to change
// the resource at target.
func (s *Server) start(r *request, target string, apply func() error) Object {
	id := s.newID()
	at := path.Dir(path.Dir(target)) + "/operations/operation-" + id
	operation := Object{
		"kind": "compute#operation", "id": id, "name": path.Base(at), "selfLink": Link(at),
		"operationType": r.Verb, "targetLink": Link(target), "status": "RUNNING", "progress": 0,
		"insertTime": timestamp(), "startTime": timestamp(),
	}
	locate(operation, at)
	s.byPath[at] = operation
	if r.RequestID != "" {
		operation["clientOperationId"] = r.RequestID
		s.byRequest[r.RequestID] = operation
	}
	reply := maps.Clone(operation)

	finish := func() {
		err := errorf(http.StatusServiceUnavailable, "internalError", "Internal error. Please try again.")
		if r.fault != OperationFails {
			err = apply()
		}
		maps.Copy(operation, Object{"status": "DONE", "progress": 100, "endTime": timestamp()})
		if err != nil {
			maps.Copy(operation, asAPIError(err).inOperation())
			return
		}
		s.writes = append(s.writes, Write{Verb: r.Verb, Path: target, Time: time.Now()})
	}
	if s.delay == 0 {
		finish()
		return reply
	}
	time.AfterFunc(s.delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		finish()
	})
	return reply
}

// inOperation returns the fields of an operation that failed so.
func (e *apiError) inOperation() Object {
	code := map[string]string{
		"notFound":                       "RESOURCE_NOT_FOUND",
		"alreadyExists":                  "RESOURCE_ALREADY_EXISTS",
		"resourceInUseByAnotherResource": "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE",
	}[e.reason]
	return Object{
		"error":               Object{"errors": []Object{{"code": cmp.Or(code, "INTERNAL_ERROR"), "message": e.message}}},
		"httpErrorStatusCode": e.status,
		"httpErrorMessage":    strings.ToUpper(http.StatusText(e.status)),
	}
}
