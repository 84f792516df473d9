package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/text"
)

// param is a query parameter.
type param struct {
	name, description string
	// typ is its JSON type. Empty means string.
	typ string
	// repeats says that it may be given several times, or with commas.
	repeats bool
	// values, unless nil, are all that it can hold.
	values []string
}

// request is an HTTP request whose parameters are known to its endpoint. The
// methods that read them keep the first mistake in err.
type request struct {
	*http.Request
	values url.Values
	// clusters are those asked for, or else all that the process holds.
	clusters []string
	now      time.Time
	err      error
}

func (s *server) parse(r *http.Request, params []param) (*request, error) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, errorf(http.StatusBadRequest, "the query is malformed: %v", err)
	}
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.name
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch i := slices.Index(names, name); {
		case i < 0:
			return nil, errorf(http.StatusBadRequest, "unknown parameter %.70q%s; the parameters are: %s", name, text.DidYouMean(name, names), strings.Join(names, ", "))
		case params[i].repeats:
			values[name] = strings.FieldsFunc(strings.Join(values[name], ","), func(r rune) bool { return r == ',' })
		case len(values[name]) > 1:
			return nil, errorf(http.StatusBadRequest, "%s can be given only once", name)
		}
	}

	q := &request{Request: r, values: values, clusters: values["cluster"], now: time.Now()}
	for i, cluster := range q.clusters {
		if err := (events.Ref{Cluster: cluster, Kind: events.KindCluster, Name: events.Self}).Validate(); err != nil {
			return nil, errorf(http.StatusBadRequest, "cluster: %v", err)
		}
		if q.clusters[i], err = s.clusterName(cluster); err != nil {
			return nil, err
		}
		if len(s.Clusters) > 0 && !slices.Contains(s.Clusters, q.clusters[i]) {
			return nil, errorf(http.StatusNotFound, "this process serves only %s", strings.Join(s.Clusters, ", "))
		}
	}
	if len(q.clusters) == 0 {
		q.clusters = s.Clusters
	}
	selector := values.Get(clusterSelector)
	values.Del(clusterSelector)
	if selector != "" {
		if err := s.ready(); err != nil {
			return nil, err
		}
		state := report.State{View: s.Mirror.View()}
		if q.clusters, err = state.SelectClusters(selector, q.clusters); err != nil {
			return nil, err
		}
		// From here on it is as if the request had named them.
		values["cluster"] = q.clusters
	}
	return q, nil
}

// clusterSelector is the parameter that chooses clusters by their labels.
const clusterSelector = "cluster-selector"

// ready returns an error until the view has been filled.
func (s *server) ready() error {
	select {
	case <-s.Mirror.Ready():
		return nil
	default:
		return errorf(http.StatusServiceUnavailable, "rollcall is still reading the stream")
	}
}

// clusterName turns a display name into its cluster's name.
func (s *server) clusterName(typed string) (string, error) {
	state := report.State{View: s.Mirror.View()}
	if state.HasCluster(typed) {
		return typed, nil
	}
	name, err := state.ClusterCalled(typed)
	return cmp.Or(name, typed), err
}

func (q *request) mistake(format string, args ...any) {
	if q.err == nil {
		q.err = errorf(http.StatusBadRequest, format, args...)
	}
}

// moment returns the zero time for a parameter that is absent.
func (q *request) moment(name string) time.Time {
	input := q.values.Get(name)
	if input == "" {
		return time.Time{}
	}
	t, err := text.ParseMoment(input, q.now)
	if err != nil {
		// An offset's "+" arrives as a space unless it was escaped.
		var retryErr error
		t, retryErr = time.Parse(time.RFC3339, strings.Replace(input, " ", "+", 1))
		if retryErr != nil {
			q.mistake("%s: %.200v", name, err)
		}
	}
	return t
}

func (q *request) count(name string) int {
	text := q.values.Get(name)
	n, err := strconv.Atoi(text)
	if text != "" && (err != nil || n < 0) {
		q.mistake("%s: %.70q is not a count", name, text)
	}
	return n
}

// flag is true for a parameter that is given without a value.
func (q *request) flag(name string) bool {
	text := q.values.Get(name)
	value, err := strconv.ParseBool(text)
	if text != "" && err != nil {
		q.mistake("%s: %.70q is neither true nor false", name, text)
	}
	return value || text == "" && q.values.Has(name)
}

// state returns the moment that a request asks for.
func (s *server) state(q *request) (*report.State, error) {
	at := q.moment("at")
	if at.Sub(q.now) > time.Minute { // clocks differ a little
		q.mistake("at: that is in the future")
	}
	if q.err != nil {
		return nil, q.err
	}
	if !at.IsZero() {
		return s.past.get(q.Context(), at, q.clusters, func() (*report.State, error) {
			return s.Past(q.Context(), at, q.clusters)
		})
	}
	if err := s.ready(); err != nil {
		return nil, err
	}
	state := s.Present()
	if !s.Mirror.Live() {
		state.Caveats = []string{"rollcall has lost track of its stream: this is the last that it knew."}
		state.Archive = nil // it would only make the request wait
	}
	return state, nil
}

// pastKept is how long the state of a past moment is kept.
const pastKept = 30 * time.Second

// pastCache keeps the last past moment that was read. Each takes a walk through
// history, and a page asks several things of one.
type pastCache struct {
	mu       sync.Mutex // held during the walk, so that there is one at a time
	at       time.Time
	clusters []string
	state    *report.State
	expiry   *time.Timer
}

func (c *pastCache) get(ctx context.Context, at time.Time, clusters []string, read func() (*report.State, error)) (*report.State, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err // a slider has moved on
	}
	if c.state != nil && c.at.Equal(at) && slices.Equal(c.clusters, clusters) {
		return c.state, nil
	}
	over := at.Before(time.Now())
	state, err := read()
	if err != nil || !over {
		return state, err
	}
	c.at, c.clusters, c.state = at, clusters, state
	if c.expiry == nil {
		c.expiry = time.AfterFunc(pastKept, c.drop)
	}
	c.expiry.Reset(pastKept)
	return c.state, nil
}

func (c *pastCache) drop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state = nil
}
