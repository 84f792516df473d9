package api

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

// stalledClient accepts no reply until its context ends.
type stalledClient struct {
	*httptest.ResponseRecorder
	ctx context.Context
}

func (c stalledClient) Write([]byte) (int, error) {
	<-c.ctx.Done()
	return 0, c.ctx.Err()
}

// ask sends a request to an endpoint that takes a past moment.
func ask(ctx context.Context, s *server, w http.ResponseWriter, e endpoint, query string) {
	e.params = []param{{name: "at"}}
	s.handler(e)(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/?"+query, nil))
}

func answering(pattern string, size int) endpoint {
	return endpoint{pattern: pattern, get: func(*request) (any, error) { return strings.Repeat("x", size), nil }}
}

func wantCode(t *testing.T, s *server, e endpoint, query string, want int) {
	t.Helper()
	w := httptest.NewRecorder()
	ask(t.Context(), s, w, e, query)
	if w.Code != want {
		t.Errorf("%s?%s: got %d %.200s, want %d", e.pattern, query, w.Code, w.Body, want)
	}
	if want == http.StatusTooManyRequests && w.Header().Get("Retry-After") == "" {
		t.Errorf("%s?%s: the refusal does not say when to try again", e.pattern, query)
	}
}

func TestStatusAnswersWhileOtherRequestsPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{lanes: newLanes()}
		endless := func(q *request) (any, error) {
			<-q.Context().Done()
			return nil, q.Context().Err()
		}
		pileUp := func(e endpoint) {
			for range maxWaiting {
				go ask(t.Context(), s, httptest.NewRecorder(), e, "")
			}
			synctest.Wait()
		}

		pileUp(endpoint{pattern: "changes", history: true, get: endless})
		wantCode(t, s, answering("status", 10), "at=5m", http.StatusTooManyRequests)
		wantCode(t, s, answering("nodes", 10), "", http.StatusOK)
		pileUp(endpoint{pattern: "nodes", get: endless})
		wantCode(t, s, answering("nodes", 10), "", http.StatusTooManyRequests)
		wantCode(t, s, answering("status", 10), "", http.StatusOK)
	})
}

func TestRepliesThatNobodyReadsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{lanes: newLanes()}
		s.lanes.present = newLane("the present", 4, 1<<20)
		large := answering("nodes", 2<<20)
		ctx, hangUp := context.WithCancel(t.Context())
		go ask(ctx, s, stalledClient{httptest.NewRecorder(), ctx}, large, "")
		synctest.Wait()

		wantCode(t, s, large, "", http.StatusTooManyRequests)
		wantCode(t, s, answering("nodes", 1000), "", http.StatusOK)
		wantCode(t, s, answering("status", 2<<20), "", http.StatusOK)
		hangUp()
		synctest.Wait()
		wantCode(t, s, large, "", http.StatusOK)
	})
}

// An event stream fetches few bytes at a time, which must still let the largest event through.
func TestTheLargestEventsReachAFollower(t *testing.T) {
	f := serve(t)
	bulk := strings.Repeat("x", events.MaxEventBytes-2<<10)
	for i := range 5 {
		streamtest.Publish(t, f.stream, events.Changed("test", "big", fmt.Sprint(i, strings.Repeat("é", 250)), events.Opaque{Kind: "bulk", JSON: fmt.Appendf(nil, `{"x":%q}`, bulk)}))
	}
	follower := f.follow("events?cluster=big")
	follower.lines.Buffer(nil, 1<<20)
	for i := range 5 {
		if _, event := follower.next(); !strings.HasPrefix(event.Name, fmt.Sprint(i)) {
			t.Fatalf("event %d is about %.10s", i, event.Name)
		}
	}
}
