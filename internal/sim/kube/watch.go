package kube

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"
)

func (s *Server) watch(w http.ResponseWriter, q request, t *table) {
	from, _ := strconv.ParseInt(q.URL.Query().Get("resourceVersion"), 10, 64)
	streamed := q.URL.Query().Get("sendInitialEvents") == "true"
	if from == 0 || streamed {
		from = s.sendAll(w, q, t, streamed)
	}
	var bookmarks <-chan time.Time
	if q.URL.Query().Get("allowWatchBookmarks") == "true" {
		bookmarks = time.Tick(time.Minute)
	}
	for s.lockThawed(q.Request) {
		expired, failing, wake := from < max(s.oldest, t.oldest), s.fault(q.resource) != 0, s.wake
		next, _ := slices.BinarySearchFunc(t.log, from+1, func(c change, revision int64) int { return cmp.Compare(c.revision, revision) })
		changes, written, kind := t.log[next:], t.written, t.kind
		from = s.revision
		s.mu.Unlock()

		if failing {
			return
		}
		if expired {
			reply(w, map[string]any{"type": "ERROR", "object": status(http.StatusGone, "too old resource version")})
			return
		}
		for _, c := range changes {
			switch was, is := q.selects(c.before), q.selects(c.after); {
			case was && is:
				send(w, "MODIFIED", q.view(c.after.json))
			case is:
				send(w, "ADDED", q.view(c.after.json))
			case was:
				send(w, "DELETED", q.view(withRevision(c.before.json, c.revision)))
			}
		}
		if http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-wake:
		case <-written:
		case <-bookmarks:
			bookmark(w, q, kind, from, nil)
		case <-q.Context().Done():
			return
		}
	}
}

// sendAll sends the present objects, and returns their revision. A streamed
// list ends with a bookmark.
func (s *Server) sendAll(w io.Writer, q request, t *table, streamed bool) int64 {
	s.mu.Lock()
	revision, kind := s.revision, t.kind
	var present []*object
	for _, o := range t.objects {
		if q.selects(o) {
			present = append(present, o)
		}
	}
	s.mu.Unlock()
	for _, o := range present {
		send(w, "ADDED", q.view(o.json))
	}
	if streamed {
		bookmark(w, q, kind, revision, map[string]string{"k8s.io/initial-events-end": "true"})
	}
	return revision
}

func bookmark(w io.Writer, q request, kind string, revision int64, annotations map[string]string) {
	reply(w, map[string]any{"type": "BOOKMARK", "object": map[string]any{
		"apiVersion": q.apiVersion, "kind": kind,
		"metadata": map[string]any{"resourceVersion": strconv.FormatInt(revision, 10), "annotations": annotations},
	}})
}

func send(w io.Writer, eventType string, object []byte) {
	_, _ = fmt.Fprintf(w, "{\"type\":%q,\"object\":%s}\n", eventType, object) // the flush reports a client that has left
}

func withRevision(object []byte, revision int64) []byte {
	content, _ := decode(json.RawMessage(object)) // put encoded it
	merge(content, map[string]any{"metadata": map[string]any{"resourceVersion": strconv.FormatInt(revision, 10)}})
	object, _ = json.Marshal(content)
	return object
}
