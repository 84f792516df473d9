package events_test

import (
	"strings"
	"testing"

	"github.com/rollcall/rollcall/events"
)

func TestSubjects(t *testing.T) {
	for _, c := range []struct{ cluster, name, want string }{
		{"prod", "ip-10-0-0-1.ec2.internal", "prod.node.ip-10-0-0-1.ec2.internal"},
		{"k8s.example.com", "shop/web", "k8s=2Eexample=2Ecom.node.shop/web"},
		{"arn:aws:eks/me@x", "a b*>=é", "arn:aws:eks/me@x.node.a=20b=2A=3E=3D=C3=A9"},
		{"c", ".a..b.", "c.node.=2Ea.=2Eb=2E"},
	} {
		ref := events.Ref{Cluster: c.cluster, Kind: events.KindNode, Name: c.name}
		if got := ref.Subject(); got != events.SubjectPrefix+c.want {
			t.Errorf("the subject of %s is %s, want %s", ref, got, c.want)
		}
	}
}

func TestParseSubjectRefusesOtherSpellings(t *testing.T) {
	for _, rest := range []string{"prod", "prod.node", "prod.Node.a", "prod.node.=61", "prod.node.a=2", "prod.node.=c3=a9", "prod.node.*", "prod.node.=FF"} {
		if ref, err := events.ParseSubject(events.SubjectPrefix + rest); err == nil {
			t.Errorf("%s was read as %s", rest, ref)
		}
	}
}

func FuzzSubject(f *testing.F) {
	f.Add("prod", "a.b")
	f.Add("a.b c", "...=2E>\x00é")
	f.Fuzz(func(t *testing.T, cluster, name string) {
		if ref, err := events.ParseSubject(events.SubjectPrefix + name); err == nil && ref.Subject() != events.SubjectPrefix+name {
			t.Errorf("%q and %q are one object", name, ref.Subject())
		}
		ref := events.Ref{Cluster: cluster, Kind: events.KindNode, Name: name}
		if ref.Validate() != nil {
			return
		}
		subject := ref.Subject()
		if strings.Contains(subject+".", "..") || strings.ContainsFunc(subject, func(r rune) bool { return r <= ' ' || r > '~' || r == '*' || r == '>' }) {
			t.Errorf("NATS cannot carry %q", subject)
		}
		if got, err := events.ParseSubject(subject); got != ref {
			t.Errorf("%q came back as %q, %v", ref, got, err)
		}
	})
}
