package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/rollcall/rollcall/internal/codec/fastjson"
	"github.com/rollcall/rollcall/internal/codec/protofield"
	"github.com/rollcall/rollcall/internal/producers/projection"
)

// LeaseList is one listing of Leases.
type LeaseList struct {
	ResourceVersion string
	Items           []Lease
}

// Lease is what tells whether a Lease holds.
type Lease struct {
	Name string
	// Renewed is by its holder's clock. Zero means never.
	Renewed time.Time
	// Written is when its one manager last wrote it, by the API server's clock. It is
	// zero if there are several, since the latest write then need not be a renewal.
	Written time.Time
	// Duration is zero if the Lease does not say.
	Duration time.Duration
}

// leaseBuffers are what one listing is read into. They are reused, so that listings
// leave little garbage.
type leaseBuffers struct {
	reply bytes.Buffer
	list  LeaseList
}

var spareLeaseBuffers = sync.Pool{New: func() any { return new(leaseBuffers) }}

// Leases lists Leases as they are now, and lends the list to use. They are most of
// what is read of a quiet cluster, so they are asked for in protobuf, and in one page:
// before Kubernetes 1.34, only a first page is served without asking etcd.
func (c *Client) Leases(ctx context.Context, api projection.API, use func(LeaseList)) (err error) {
	b := spareLeaseBuffers.Get().(*leaseBuffers)
	defer spareLeaseBuffers.Put(b)
	accept := http.Header{"Accept": {runtime.ContentTypeProtobuf + ", application/json"}}
	if err := c.fetchPatiently(ctx, collection(api, "v1"), accept, &b.reply); err != nil {
		return err
	}
	b.list, err = decodeLeases(b.reply.Bytes(), b.list.Items)
	if err != nil {
		return fmt.Errorf("reading %s: %w", api, err)
	}
	use(b.list)
	return nil
}

// protobufMagic begins a reply in protobuf.
// https://kubernetes.io/docs/reference/using-api/api-concepts/#protobuf-encoding
const protobufMagic = "k8s\x00"

// decodeLeases may write the items over spare.
func decodeLeases(reply []byte, spare []Lease) (list LeaseList, err error) {
	if envelope, ok := bytes.CutPrefix(reply, []byte(protobufMagic)); ok {
		list, err = leasesFromProtobuf(envelope, spare)
	} else {
		list, err = leasesFromJSON(reply)
	}
	if err == nil && list.Items == nil && list.ResourceVersion == "" {
		err = errors.New("the reply is not a list")
	}
	return list, err
}

func leasesFromJSON(reply []byte) (LeaseList, error) {
	var whole coordinationv1.LeaseList
	if err := fastjson.Unmarshal(reply, &whole); err != nil {
		return LeaseList{}, err
	}
	list := LeaseList{ResourceVersion: whole.ResourceVersion}
	if whole.Items != nil {
		list.Items = make([]Lease, len(whole.Items))
	}
	for i, item := range whole.Items {
		lease := Lease{Name: item.Name, Duration: time.Duration(ptr.Deref(item.Spec.LeaseDurationSeconds, 0)) * time.Second}
		if item.Spec.RenewTime != nil {
			lease.Renewed = item.Spec.RenewTime.Time
		}
		if len(item.ManagedFields) == 1 && item.ManagedFields[0].Time != nil {
			lease.Written = item.ManagedFields[0].Time.Time
		}
		list.Items[i] = lease
	}
	return list, nil
}

// Field numbers, from the generated.proto files of k8s.io/api and k8s.io/apimachinery.
const (
	none                = 0 // which no field has
	envelopeRaw         = 2
	listMetadata        = 1
	listItems           = 2
	listResourceVersion = 2
	leaseMetadata       = 1
	leaseSpec           = 2
	metadataName        = 1
	metadataManagers    = 17
	managerTime         = 4
	specSeconds         = 2
	specRenewTime       = 4
	timeSeconds         = 1
	timeNanos           = 2
)

// leasesFromProtobuf skips the nine tenths of each Lease that say nothing of its
// renewal. Decoding them makes most of the garbage of a fleet at rest.
func leasesFromProtobuf(envelope []byte, spare []Lease) (LeaseList, error) {
	message, _, err := protofield.Pick(envelope, envelopeRaw, none)
	if err != nil {
		return LeaseList{}, err
	}
	metadata, items, err := protofield.Pick(message.Bytes, listMetadata, listItems)
	version, _, versionErr := protofield.Pick(metadata.Bytes, listResourceVersion, none)
	if err := cmp.Or(err, versionErr); err != nil {
		return LeaseList{}, err
	}
	list := LeaseList{ResourceVersion: string(version.Bytes)}
	if items.Count > 0 {
		list.Items = slices.Grow(spare[:0], items.Count)
	}
	err = protofield.Each(message.Bytes, func(number protowire.Number, _ uint64, item []byte) error {
		if number != listItems {
			return nil
		}
		lease, err := readLease(item)
		list.Items = append(list.Items, lease)
		return err
	})
	return list, err
}

func readLease(item []byte) (Lease, error) {
	metadata, spec, itemErr := protofield.Pick(item, leaseMetadata, leaseSpec)
	name, managers, metadataErr := protofield.Pick(metadata.Bytes, metadataName, metadataManagers)
	seconds, renewTime, specErr := protofield.Pick(spec.Bytes, specSeconds, specRenewTime)
	writeTime, _, managerErr := protofield.Pick(managers.Bytes, managerTime, none)
	renewed, renewedErr := readTime(renewTime.Bytes)
	written, writtenErr := readTime(writeTime.Bytes)

	lease := Lease{Name: string(name.Bytes), Renewed: renewed, Duration: time.Duration(int32(seconds.Varint)) * time.Second}
	if managers.Count == 1 {
		lease.Written = written
	}
	return lease, cmp.Or(itemErr, metadataErr, specErr, managerErr, renewedErr, writtenErr)
}

func readTime(message []byte) (time.Time, error) {
	if len(message) == 0 {
		return time.Time{}, nil
	}
	seconds, nanos, err := protofield.Pick(message, timeSeconds, timeNanos)
	return time.Unix(int64(seconds.Varint), int64(nanos.Varint)), err
}
