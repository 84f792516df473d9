package lease

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/codec/fastjson"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/stream"
)

// contents is what the bucket holds, by subject.
type contents struct {
	heartbeats   map[string]heartbeat
	reservations map[string]reservation
	claims       map[string]claim
	// lastClaim is the sequence of the last claim or reservation.
	lastClaim uint64
	// partial says that a claim may name a member whose heartbeat is not being read.
	partial bool
}

func newContents() *contents {
	return &contents{heartbeats: map[string]heartbeat{}, claims: map[string]claim{}, reservations: map[string]reservation{}}
}

// apply takes in a message, and returns the role that it concerns, if only one.
// A value that cannot be read, such as the empty one of "nats kv del", counts as
// no heartbeat, no owner and no reservation.
func (c *contents) apply(msg stream.Message) (role string) {
	switch keyType(msg.Subject) {
	case "member":
		beat, known := c.heartbeats[msg.Subject]
		if !known || !bytes.Equal(beat.body, msg.Body) { // most repeat the one before
			beat = heartbeat{subject: msg.Subject, body: msg.Body}
			if fastjson.Unmarshal(msg.Body, &beat) != nil {
				delete(c.heartbeats, msg.Subject)
				return ""
			}
		}
		beat.sequence, beat.Seen = msg.Sequence, msg.Stored
		c.heartbeats[msg.Subject] = beat
		return beat.Role
	case "claim":
		value := claim{sequence: msg.Sequence}
		_ = json.Unmarshal(msg.Body, &value)
		c.claims[msg.Subject] = value
		c.lastClaim = msg.Sequence
		return value.Role
	case "reserved":
		c.lastClaim = msg.Sequence
		var value reservation
		if json.Unmarshal(msg.Body, &value) != nil || value.Lifted {
			delete(c.reservations, msg.Subject)
		} else {
			c.reservations[msg.Subject] = value
		}
	}
	return ""
}

// reserved returns the clusters that are reserved in a role.
func (c *contents) reserved(role string) map[string]bool {
	clusters := map[string]bool{}
	for _, r := range c.reservations {
		if r.Role == role {
			clusters[r.Cluster] = true
		}
	}
	return clusters
}

func (c *contents) roster(now time.Time) roster.Roster {
	out := roster.Roster{Now: now, Members: slices.Grow([]roster.Entry(nil), len(c.heartbeats)), Reserved: map[string][]string{}}
	for _, beat := range c.heartbeats {
		out.Members = append(out.Members, beat.Entry)
	}
	slices.SortFunc(out.Members, func(a, b roster.Entry) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Name, b.Name), a.Seen.Compare(b.Seen))
	})
	for _, r := range c.reservations {
		out.Reserved[r.Role] = append(out.Reserved[r.Role], r.Cluster)
	}
	for _, clusters := range out.Reserved {
		slices.Sort(clusters)
	}
	if len(out.Members) >= crowd {
		return out.Indexed()
	}
	return out
}

// Table is a process's copy of the bucket, shared by its members.
type Table struct {
	// Spoke, if set before the table runs, has the roles of all its members, each a
	// [SpokeRole]. If it names clusters, its roster then lacks the hub's other roles. If
	// it names one, it has members that serve other clusters too only while they matter.
	Spoke []string

	s            *stream.Stream
	clusters     []string
	startLimiter startLimiter
	// process tells this table's members from those of other processes.
	process string
	made    time.Time

	mu       sync.RWMutex
	contents *contents
	session  *stream.Session // nil until the first replay
	holders  map[*Holder]struct{}
	// changes counts those to contents.
	changes uint64

	// cached is made from contents when first asked for: every cluster's worker asks.
	cached struct {
		sync.Mutex
		roster  roster.Roster
		changes uint64
		made    time.Time
	}
}

// Among crowd members or more, heartbeats come about as fast as rosters can be made.
// One then serves for crowdLag, whatever has changed.
const crowd, crowdLag = 200, 250 * time.Millisecond

// NewTable returns a table of the keys that concern some clusters, or all. It
// is empty until it runs.
func NewTable(s *stream.Stream, clusters []string) *Table {
	return &Table{
		s: s, clusters: clusters, startLimiter: newStartLimiter(), process: rand.Text()[:12], made: time.Now(),
		contents: newContents(), holders: map[*Holder]struct{}{},
	}
}

// Run keeps the table current until ctx ends.
func (t *Table) Run(ctx context.Context) error {
	switch {
	case len(t.Spoke) == 0:
		return t.follow(ctx, filters(t.clusters), nil)
	case len(t.clusters) == 1:
		return t.runAsSpoke(ctx)
	}
	return t.follow(ctx, spokeFilters(t.clusters), nil)
}

// follow keeps the table equal to some keys until ctx ends. inspect, unless nil, is called
// with the table locked after each change, before any member sees that.
func (t *Table) follow(ctx context.Context, keys []string, inspect func(*contents)) error {
	return t.s.Replicate(ctx, stream.Leases, keys, func() stream.Sink {
		return &tableSink{t: t, contents: newContents(), inspect: inspect}
	})
}

// Roster returns who is at work now. Its contents are shared, and must not be changed.
func (t *Table) Roster() roster.Roster {
	cached := &t.cached
	cached.Lock()
	defer cached.Unlock()
	t.mu.RLock()
	defer t.mu.RUnlock()
	recent := len(cached.roster.Members) >= crowd && time.Since(cached.made) < crowdLag
	if cached.changes != t.changes && !recent {
		cached.roster = t.contents.roster(time.Time{})
		cached.changes, cached.made = t.changes, time.Now()
	}
	roster := cached.roster
	roster.Now = time.Now()
	if t.session != nil {
		roster.Now = roster.Now.Add(t.session.Skew)
	}
	return roster
}

// tableSink fills new contents, which replace the table's when they are whole.
type tableSink struct {
	t        *Table
	contents *contents
	inspect  func(*contents)
}

// changed wakes the members of a role that heed a key, or with no role all members. The
// table must be locked.
func (r *tableSink) changed(role, subject string) {
	if r.inspect != nil {
		r.inspect(r.contents)
	}
	r.t.changes++
	for h := range r.t.holders {
		if role == "" || role == h.opts.Role && h.heeds(subject) {
			h.Wake()
		}
	}
}

func (r *tableSink) Apply(msg stream.Message) {
	r.t.mu.Lock()
	defer r.t.mu.Unlock()
	role := r.contents.apply(msg)
	if r.contents == r.t.contents {
		r.changed(role, msg.Subject)
	}
}

func (r *tableSink) Replayed(session *stream.Session) {
	r.t.mu.Lock()
	defer r.t.mu.Unlock()
	r.t.contents, r.t.session = r.contents, session
	r.changed("", "")
}

// read returns the keys that concern some clusters, or all, and the server's time.
func read(ctx context.Context, s *stream.Stream, clusters []string) (*contents, time.Time, error) {
	info, err := s.Info(ctx, stream.Leases)
	if err != nil {
		return nil, time.Time{}, err
	}
	c := newContents()
	err = s.Scan(ctx, stream.Leases, filters(clusters), func(msg stream.Message) { c.apply(msg) })
	return c, info.TimeStamp, err
}

// ReadRoster returns who is at work on some clusters, or on all.
func ReadRoster(ctx context.Context, s *stream.Stream, clusters []string) (roster.Roster, error) {
	c, now, err := read(ctx, s, clusters)
	if err != nil {
		return roster.Roster{}, err
	}
	return c.roster(now), nil
}

// Vacant reports whether some roles have no live member, but for those that serve
// one cluster. A process that joins them will then be given all the others.
func Vacant(ctx context.Context, s *stream.Stream, roles ...string) bool {
	members, err := ReadRoster(ctx, s, []string{events.Fleet})
	return err == nil && !slices.ContainsFunc(members.Live(), func(m roster.Entry) bool { return slices.Contains(roles, m.Role) })
}

// Unreserve lets any member serve a cluster again, and returns the roles for
// which it was reserved. A running member that names it reserves it anew.
func Unreserve(ctx context.Context, s *stream.Stream, cluster string) ([]string, error) {
	c, _, err := read(ctx, s, []string{cluster})
	if err != nil {
		return nil, err
	}
	var roles []string
	for _, r := range c.reservations {
		if r.Cluster != cluster {
			continue
		}
		r.Lifted = true
		if err := s.Append(ctx, message(r.subject(), r)); err != nil {
			return nil, err
		}
		roles = append(roles, r.Role)
	}
	slices.Sort(roles)
	return roles, nil
}

func message[T heartbeat | claim | reservation](subject string, value T) *nats.Msg {
	body, _ := json.Marshal(value) // none of these types can fail
	return &nats.Msg{Subject: subject, Data: body}
}
