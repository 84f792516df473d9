// Package projection turns Kubernetes objects into the payloads of node,
// service and cluster events. It is pure, and serves watches and files alike.
//
// Each sort of object that is read is a [Resource] in [Resources]. An object is
// trimmed as it arrives, and a [State] folds what is left into payloads.
package projection

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/codec/fastjson"
)

// Why a resource was not listed. Their texts are stable, so they may be
// published.
var (
	// ErrAbsent means that the cluster does not serve the API: it has no such objects.
	ErrAbsent = errors.New("the API is not installed")
	// ErrDenied means that RBAC forbids the read.
	ErrDenied = errors.New("reading it is forbidden")
	// ErrUnread means that the read failed, or that the files hold no such object.
	ErrUnread = errors.New("it was not read")
)

// API says where objects are found.
type API struct {
	// Group is empty for the core group.
	Group string
	// Versions are tried in order until one is served. Nil means v1.
	Versions []string
	// Kind is how files name the objects, and Resource how URLs and RBAC do.
	Kind, Resource string
	// Namespace, Name and LabelSelector narrow the read.
	Namespace, Name, LabelSelector string
	// FieldSelector narrows it further. Only a server applies it.
	FieldSelector string
	// MetadataOnly asks the server to leave out all but the metadata.
	MetadataOnly bool
	// Poll reads once a minute and never watches. With Name it needs only the
	// right to get that object.
	Poll bool
	// Path, such as /version, replaces all of the above. It is polled, and its
	// reply is the only object.
	Path string
}

// String returns the name that RBAC knows: leases.coordination.k8s.io.
func (a API) String() string {
	if a.Path != "" {
		return a.Path
	}
	return strings.TrimSuffix(a.Resource+"."+a.Group, ".")
}

// Serves reports whether objects of this apiVersion and kind are the API's. An
// empty apiVersion matches any group.
func (a API) Serves(apiVersion, kind string) bool {
	group, _, versioned := strings.Cut(apiVersion, "/")
	if !versioned {
		group = ""
	}
	return a.Path == "" && kind == a.Kind && (apiVersion == "" || group == a.Group)
}

// Selects reports whether the server would return this object for the API.
func (a API) Selects(m Meta) bool {
	if a.Namespace != "" && a.Namespace != m.Namespace || a.Name != "" && a.Name != m.Name {
		return false
	}
	selector, err := labels.Parse(a.LabelSelector)
	return err == nil && selector.Matches(labels.Set(m.Labels))
}

// Meta is the part of an object's metadata that projections read.
type Meta struct {
	Name            string            `json:"name"`
	Namespace       string            `json:"namespace"`
	UID             string            `json:"uid"`
	ResourceVersion string            `json:"resourceVersion"`
	Created         time.Time         `json:"creationTimestamp"`
	Deleted         time.Time         `json:"deletionTimestamp"`
	Labels          map[string]string `json:"labels"`
	Annotations     map[string]string `json:"annotations"`
	Finalizers      []string          `json:"finalizers"`
}

// Key returns name, or namespace/name.
func (m Meta) Key() string {
	if m.Namespace == "" {
		return m.Name
	}
	return m.Namespace + "/" + m.Name
}

// Object is embedded in a struct that declares the fields a projection reads.
// Types of k8s.io/api work too, but are decoded twice and in full.
type Object struct {
	Meta `json:"metadata"`
}

func (o *Object) meta() Meta { return o.Meta }

// Item is what is kept of one object.
type Item struct {
	// Key identifies the object within its resource.
	Key string
	// Target is the name of the event that it folds into. Empty means none.
	Target string
	// Value is the trimmed object as JSON, which takes a third of the memory of
	// maps and strings, and compares with ==.
	Value string
}

// Resource is one sort of object, and how it folds into events.
type Resource struct {
	API
	// Into is the kind of event that its objects are part of.
	Into events.Kind
	// Primary says that each object makes an event. The others only add to one,
	// and their absence or denial harms nothing else.
	Primary bool
	// Trim decodes an object and returns what is kept of it.
	Trim func(object []byte) (Meta, Item, error)

	// keyIsTarget says that each item's key is the name of its event, so that a
	// table needs no index.
	keyIsTarget bool
	fold        func(into events.Payload, values []string, unlisted error)
	// inCluster, if set, also folds the resource into the cluster's payload. It is
	// given the items whose target is toCluster.
	inCluster func(cluster *events.Cluster, values []string, unlisted error)
}

// toCluster is the target of an item that belongs to the cluster's payload, although
// its resource is part of another kind. No Kubernetes object can have this name.
const toCluster = "/"

// DescribesCluster reports whether the resource adds to the cluster's payload.
func (r *Resource) DescribesCluster() bool { return r.Into == events.KindCluster || r.inCluster != nil }

// listing is the trimmed objects that concern one event.
type listing[T any] struct {
	// Items are sorted by their objects' namespace and name.
	Items []T
	// Err is nil if Items are all there are. Otherwise it is [ErrAbsent],
	// [ErrDenied] or [ErrUnread].
	Err error
}

func decode[T any](values []string, unlisted error) listing[T] {
	l := listing[T]{Items: make([]T, len(values)), Err: unlisted}
	for i, value := range values {
		if json.Unmarshal([]byte(value), &l.Items[i]) != nil {
			return listing[T]{Err: ErrUnread}
		}
	}
	return l
}

// partOf returns a resource that adds to payloads of type P: events.Node,
// events.Service or events.Cluster.
//
// trim is as for [Trimmer]; the cluster's target is events.Self. fold is called
// for every payload, even with no items.
func partOf[P events.Payload, O, T any](api API, trim func(*O) (target string, keep T), fold func(*P, listing[T])) *Resource {
	var zero P
	return &Resource{
		API:  api,
		Into: zero.EventKind(),
		Trim: Trimmer(trim),
		fold: func(into events.Payload, values []string, unlisted error) {
			fold(any(into).(*P), decode[T](values, unlisted))
		},
	}
}

// Trimmer returns a function for [Resource.Trim]. trim returns an object's target,
// or "" for none, and what to keep, which must survive a round trip through JSON.
func Trimmer[O, T any](trim func(*O) (target string, keep T)) func([]byte) (Meta, Item, error) {
	return func(raw []byte) (Meta, Item, error) {
		object := new(O)
		if err := fastjson.Unmarshal(raw, object); err != nil {
			return Meta{}, Item{}, err
		}
		head, embedded := any(object).(interface{ meta() Meta })
		if !embedded {
			head = new(Object)
			if err := fastjson.Unmarshal(raw, head); err != nil {
				return Meta{}, Item{}, err
			}
		}
		target, keep := trim(object)
		meta := head.meta() // trim may have set the namespace
		if target == "" {
			return meta, Item{Key: meta.Key()}, nil
		}
		value, err := json.Marshal(keep)
		return meta, Item{Key: meta.Key(), Target: target, Value: string(value)}, err
	}
}

// primary returns a resource each of whose objects is the start of a payload.
func primary[P events.Payload, O any](api API, project func(*O) (string, P)) *Resource {
	r := partOf(api, project, func(into *P, l listing[P]) {
		if len(l.Items) > 0 {
			*into = l.Items[0]
		}
	})
	r.Primary, r.keyIsTarget = true, true
	return r
}

// Resources returns all that is read of a cluster, in the order of folding.
func Resources() []*Resource {
	return slices.Concat(
		[]*Resource{nodes(), leases(), services(), endpointSlices()},
		identity(),
		rollouts(),
		signals(),
	)
}

// onlyKeys returns the entries of m whose key is in keys.
func onlyKeys(m map[string]string, keys []string) map[string]string {
	var kept map[string]string
	for key, value := range m {
		if slices.Contains(keys, key) {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}
