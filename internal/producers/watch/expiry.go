package watch

import (
	"context"
	"encoding/json"
	"time"

	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/producers/controlplane"
	"github.com/rollcall/rollcall/internal/producers/projection"
)

// handshakes is how many connections in a row must miss an expiring certificate
// before it counts as renewed. A load balancer that picks one of three servers at
// random misses one of them so often five times in a million.
const handshakes = 30

// pollsPerHandshake is how many polls pass between two looks at a certificate that has
// time left. A new connection costs as much as five requests.
const pollsPerHandshake = 5

// certificateReader finds the certificate that ends first, among the servers
// behind a cluster's address.
type certificateReader struct {
	*controlPlane

	earliest controlplane.Validity
	next     time.Time
}

func (r *certificateReader) read(ctx context.Context, last controlplane.Check) (controlplane.Check, error) {
	// One that is expiring is looked for in every round, so that its renewal shows soon.
	tries := 1
	if last.Failed() || controlplane.ServerCertificate(r.earliest, time.Now()).Failed() {
		tries = handshakes
	} else if time.Now().Before(r.next) {
		return last, nil
	}
	earliest, err := r.search(ctx, tries, r.earliest.NotAfter)
	if err != nil {
		return controlplane.Check{}, err
	}
	r.earliest, r.next = earliest, time.Now().Add(pollsPerHandshake*r.Poll)
	return controlplane.ServerCertificate(r.earliest, time.Now()), nil
}

// search connects several times, and returns the certificate that ends first. It
// stops at one that ends no later than wanted.
func (r *certificateReader) search(ctx context.Context, tries int, wanted time.Time) (earliest controlplane.Validity, err error) {
	for try := range tries {
		err := r.get(ctx, r.dialer, projection.PathVersion, new(json.RawMessage))
		r.dialer.CloseIdle()
		if err != nil && kube.Code(err) == 0 { // a refusal shows the certificate as well
			return earliest, err
		}
		if seen := r.dialer.ServerCertificate(); try == 0 || seen.NotAfter.Before(earliest.NotAfter) {
			earliest = seen
		}
		if !earliest.NotAfter.After(wanted) {
			break
		}
	}
	return earliest, nil
}

func (c *controlPlane) credential(context.Context, controlplane.Check) (controlplane.Check, error) {
	latest := c.cluster.Latest()
	if latest.Err != nil {
		return controlplane.Check{}, latest.Err
	}
	validity, err := kube.CredentialOf(latest.Config)
	if err != nil {
		return controlplane.Check{}, err
	}
	return controlplane.OwnCredential(validity, c.client.Now()), nil
}
