package printer

import (
	"io"
	"testing"
)

func TestASuggestedCommandLooksAtTheSame(t *testing.T) {
	once := &Look{Source: []string{"--once"}, Settings: []string{"--context", "a; b"}}
	file := &Look{Source: []string{"-f", "x.yaml"}, Cluster: "prod"}
	for _, c := range []struct {
		look       *Look
		line, want string
	}{
		{nil, "rollcall doctor", "rollcall doctor"},
		{once, "rollcall get findings", "rollcall get findings --once --context 'a; b'"},
		{once, "rollcall doctor", "rollcall doctor --context 'a; b'"},
		{once, "rollcall reconcile node n", ""},
		{once, "kubectl get csr", "kubectl get csr"},
		{file, "rollcall explain cluster prod", "rollcall explain cluster prod --cluster prod -f x.yaml"},
		{file, "rollcall explain node n --cluster prod", "rollcall explain node n --cluster prod -f x.yaml"},
	} {
		p := New(io.Discard)
		p.Look = c.look
		if got := p.Command(c.line); got != c.want {
			t.Errorf("%q became %q, want %q", c.line, got, c.want)
		}
	}
}
