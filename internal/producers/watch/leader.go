package watch

import (
	"context"
	"net/http"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/producers/controlplane"
	"github.com/rollcall/rollcall/internal/producers/projection"
)

// leaderReader tells whether a leader's Lease has expired. It times renewals on
// this process's clock, since the leader's may be wrong.
type leaderReader struct {
	*controlPlane
	controlplane.Leader

	uid     string
	renewed time.Time // as the leader wrote it; zero before the first read
	expires time.Time
}

func (r *leaderReader) read(ctx context.Context, last controlplane.Check) (controlplane.Check, error) {
	var object struct {
		projection.Object
		Spec controlplane.Lease
	}
	asked := time.Now()
	err := r.get(ctx, r.client, "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/"+r.Lease, &object)
	lease, previous := object.Spec, r.renewed
	r.renewed = lease.Renewed // after an error, the next read is a first one
	switch code := kube.Code(err); {
	case code == http.StatusForbidden:
		return controlplane.Unknown("Forbidden", "Whether the "+r.Noun+" runs is unknown. Grant get on the Lease kube-system/"+r.Lease+"."), nil
	case code == http.StatusNotFound, err == nil && lease.Renewed.IsZero():
		return r.NoLease(), nil
	case err != nil:
		return controlplane.Check{}, err
	}

	if object.UID != "" && object.UID == r.uid {
		r.reached.Store(&asked)
	}
	r.uid = object.UID

	now := time.Now()
	allowed := 3 * lease.Duration() / 2 // a successor takes over only once the Lease has expired
	switch {
	case previous.Equal(lease.Renewed):
	case previous.IsZero() && last == r.Down(lease): // it has not been renewed since
		r.expires = now
	case previous.IsZero() && last.Outcome != events.OutcomePass:
		age := max(r.client.Now().Sub(lease.Renewed), 0)
		r.expires = now.Add(allowed - age)
	case previous.IsZero():
		// No leader can renew during an outage of the API server. Each then starts
		// again, and waits for its old Lease to expire.
		r.expires = now.Add(allowed + lease.Duration())
	default:
		r.expires = now.Add(allowed)
	}
	if now.Before(r.expires) {
		return r.Running(), nil
	}
	return r.Down(lease), nil
}
