package watch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/producers/controlplane"
)

func TestOnlyALeaseThatIsKnownStandsInForAPing(t *testing.T) {
	for name, c := range map[string]struct {
		status int
		uid    string
		want   bool
	}{
		"the same Lease":    {http.StatusOK, "ours", true},
		"another cluster's": {http.StatusOK, "theirs", false},
		"no right to it":    {http.StatusForbidden, "ours", false},
		"etcd is down":      {http.StatusInternalServerError, "ours", false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprintf(w, `{"metadata": {"uid": %q}, "spec": {"renewTime": "2026-01-01T00:00:00.000000Z"}}`, c.uid)
		}))
		t.Cleanup(server.Close)
		client, err := kube.New(&rest.Config{Host: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		plane := &controlPlane{Timing: Timing{Ping: time.Hour, Timeout: time.Minute}, client: client}
		reader := leaderReader{controlPlane: plane, Leader: controlplane.Leaders()[0], uid: "ours"}
		_, _ = reader.read(t.Context(), controlplane.Check{}) // some of these must fail
		if got := plane.justReached(); got != c.want {
			t.Errorf("%s: it counts as a ping: %t", name, got)
		}
	}
}
