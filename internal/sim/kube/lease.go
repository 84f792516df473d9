package kube

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/google/uuid"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const leases = "leases.coordination.k8s.io"

// KubeletLease is [Lease] with all that an API server holds of a real kubelet's.
func KubeletLease(node string, renewed time.Time) map[string]any {
	lease, owner := Lease(node, renewed, 40), uuid.NewString()
	metadata := lease["metadata"].(map[string]any)
	metadata["ownerReferences"] = []any{map[string]any{"apiVersion": "v1", "kind": "Node", "name": node, "uid": owner}}
	metadata["managedFields"] = []metav1.ManagedFieldsEntry{{
		Manager: "kubelet", Operation: "Update", APIVersion: "coordination.k8s.io/v1", Time: new(metav1.NewTime(renewed)), FieldsType: "FieldsV1",
		FieldsV1: metav1.NewFieldsV1(fmt.Sprintf(`{"f:metadata":{"f:ownerReferences":{".":{},"k:{\"uid\":\"%s\"}":{}}},`+
			`"f:spec":{"f:holderIdentity":{},"f:leaseDurationSeconds":{},"f:renewTime":{}}}`, owner)),
	}}
	return lease
}

// Renew renews the Lease namespace/name as its holder does. It takes a fraction of
// the time of [Server.Apply], so that a fleet's renewals can be simulated.
func (s *Server) Renew(key string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var lease coordinationv1.Lease
	if err := s.get(leases, key, &lease); err != nil {
		return err
	}
	s.revision++
	lease.ResourceVersion = strconv.FormatInt(s.revision, 10)
	lease.Spec.RenewTime = new(metav1.NowMicro())
	for i := range lease.ManagedFields {
		lease.ManagedFields[i].Time = new(metav1.Now())
	}
	body, err := json.Marshal(lease)
	if err != nil {
		return err
	}
	renewed := *s.tables[leases].objects[key]
	renewed.json = body
	s.tables[leases].write(s.revision, key, &renewed)
	return nil
}
