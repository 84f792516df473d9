package events

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// SubjectPrefix begins the subject of every event.
	SubjectPrefix = "rollcall.v1."
	// Fleet is the cluster name reserved for what concerns all clusters.
	Fleet = "_fleet"
	// Self is the name of an object of which a cluster has only one.
	Self = "self"
	// MaxNameBytes limits the name of a cluster or an object, before escaping.
	MaxNameBytes = 512
)

// Ref names one object. Its events share one subject.
type Ref struct {
	Cluster string
	Kind    Kind
	Name    string
}

// String returns cluster/kind/name, for people.
func (r Ref) String() string {
	return r.Cluster + "/" + string(r.Kind) + "/" + r.Name
}

// Subject returns rollcall.v1.<cluster>.<kind>.<name>. Bytes that NATS cannot
// carry, "=", and any dot in the cluster's name are written =XX.
func (r Ref) Subject() string {
	return SubjectPrefix + ClusterToken(r.Cluster) + "." + string(r.Kind) + "." + escape(r.Name, true)
}

// ClusterToken returns a cluster's name as it stands in a subject.
func ClusterToken(cluster string) string {
	return escape(cluster, false)
}

// Validate reports why r has no subject.
func (r Ref) Validate() error {
	if !r.Kind.valid() {
		return fmt.Errorf("kind %.70q is not 1 to 63 lower-case letters, digits and dashes, beginning with a letter", r.Kind)
	}
	return errors.Join(validateName("cluster name", r.Cluster), validateName("name", r.Name))
}

func validateName(what, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("the %s is empty", what)
	case len(name) > MaxNameBytes:
		return fmt.Errorf("the %s %.40q... has %d bytes; the limit is %d", what, name, len(name), MaxNameBytes)
	case !utf8.ValidString(name):
		return fmt.Errorf("the %s %q is not UTF-8", what, name)
	}
	return nil
}

// ParseSubject is the inverse of [Ref.Subject]. It refuses any other spelling
// of a name, so that an object has exactly one subject.
func ParseSubject(subject string) (Ref, error) {
	rest, prefixed := strings.CutPrefix(subject, SubjectPrefix)
	cluster, rest, _ := strings.Cut(rest, ".")
	kind, name, complete := strings.Cut(rest, ".")
	if !prefixed || !complete {
		return Ref{}, fmt.Errorf("subject %.100q is not %s<cluster>.<kind>.<name>", subject, SubjectPrefix)
	}
	ref := Ref{Cluster: unescape(cluster), Kind: Kind(kind), Name: unescape(name)}
	if err := ref.Validate(); err != nil {
		return Ref{}, fmt.Errorf("subject %.100q: %w", subject, err)
	}
	if ClusterToken(ref.Cluster) != cluster || escape(ref.Name, true) != name {
		return Ref{}, fmt.Errorf("subject %.100q should be written %.100q", subject, ref.Subject())
	}
	return ref, nil
}

// escape writes bytes as =XX. With dots, a dot is kept unless it would leave
// an empty token: first, last, or straight after a kept dot.
func escape(s string, dots bool) string {
	var out []byte // nil until the first escape
	tokenStart := true
	for i := range len(s) {
		c := s[i]
		keep := ' ' < c && c < 0x7f && c != '*' && c != '>' && c != '='
		if c == '.' {
			keep = dots && !tokenStart && i < len(s)-1
		}
		tokenStart = keep && c == '.'
		switch {
		case !keep && out == nil:
			out = fmt.Appendf([]byte(s[:i]), "=%02X", c)
		case !keep:
			out = fmt.Appendf(out, "=%02X", c)
		case out != nil:
			out = append(out, c)
		}
	}
	if out == nil {
		return s
	}
	return string(out)
}

// unescape leaves a malformed escape as it is; ParseSubject then refuses it.
func unescape(s string) string {
	if !strings.Contains(s, "=") {
		return s
	}
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '=' && i+2 < len(s) {
			if n, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				c, i = byte(n), i+2
			}
		}
		out = append(out, c)
	}
	return string(out)
}
