package kube

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

var renewed, written = time.Unix(1_800_000_000, 123_456_000), time.Unix(1_800_000_007, 0)

// leaseReplies returns one listing as Kubernetes' own code encodes it.
func leaseReplies(tb testing.TB) (inProtobuf, inJSON []byte) {
	spec := coordinationv1.LeaseSpec{
		HolderIdentity: new("holder"), LeaseDurationSeconds: new(int32(40)),
		AcquireTime: new(metav1.NewMicroTime(time.Unix(5, 0))), RenewTime: new(metav1.NewMicroTime(renewed)),
	}
	kubelet := metav1.ManagedFieldsEntry{Manager: "kubelet", Time: new(metav1.NewTime(written))}
	list := coordinationv1.LeaseList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}, Items: []coordinationv1.Lease{
		{ObjectMeta: metav1.ObjectMeta{Name: "usual", ManagedFields: []metav1.ManagedFieldsEntry{kubelet}}, Spec: spec},
		{ObjectMeta: metav1.ObjectMeta{Name: "edited", ManagedFields: []metav1.ManagedFieldsEntry{kubelet, kubelet}}, Spec: spec},
		{ObjectMeta: metav1.ObjectMeta{Name: "bare"}},
	}}
	raw, err := list.Marshal()
	if err == nil {
		inProtobuf, err = (&runtime.Unknown{Raw: raw}).Marshal()
	}
	if err == nil {
		inJSON, err = json.Marshal(list)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return append([]byte(protobufMagic), inProtobuf...), inJSON
}

func TestLeasesReadAlikeInBothEncodings(t *testing.T) {
	want := LeaseList{ResourceVersion: "7", Items: []Lease{
		{Name: "usual", Renewed: renewed, Written: written, Duration: 40 * time.Second},
		{Name: "edited", Renewed: renewed, Duration: 40 * time.Second},
		{Name: "bare"},
	}}
	inProtobuf, inJSON := leaseReplies(t)
	for _, reply := range [][]byte{inProtobuf, inJSON} {
		got, err := decodeLeases(reply, slices.Repeat([]Lease{{Name: "of another cluster"}}, 9))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
		// A part of a listing would make the other Leases look deleted.
		for length := range reply {
			if got, err := decodeLeases(reply[:length], nil); err == nil && !cmp.Equal(want, got) {
				t.Errorf("the first %d bytes read as %+v", length, got)
			}
		}
	}
}

func FuzzLeases(f *testing.F) {
	inProtobuf, inJSON := leaseReplies(f)
	f.Add(inProtobuf)
	f.Add(inJSON)
	f.Fuzz(func(t *testing.T, reply []byte) {
		if list, err := decodeLeases(reply, nil); err == nil && list.Items == nil && list.ResourceVersion == "" {
			t.Error("what is no list was read as an empty one")
		}
	})
}
