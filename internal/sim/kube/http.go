package kube

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// builtIn are the groups that are served even while they hold nothing. Any
// other resource is served from its first object on, as if that installed a CRD.
var builtIn = []string{
	"", "apiextensions.k8s.io", "apps", "coordination.k8s.io", "discovery.k8s.io",
	"events.k8s.io", "networking.k8s.io", "policy", "storage.k8s.io",
}

// request is what a URL asks for.
type request struct {
	*http.Request
	verb, group, apiVersion, resource, namespace, name string

	labels labels.Selector
	fields fields.Selector
}

func parse(r *http.Request) (q request, err error) {
	q = request{Request: r, verb: "get", resource: r.URL.Path}
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	switch {
	case len(parts) > 2 && parts[0] == "api":
		q.apiVersion, parts = parts[1], parts[2:]
	case len(parts) > 3 && parts[0] == "apis":
		q.group, q.apiVersion, parts = parts[1], parts[1]+"/"+parts[2], parts[3:]
	default:
		return q, nil
	}
	if len(parts) > 2 && parts[0] == "namespaces" {
		q.namespace, parts = parts[1], parts[2:]
	}
	q.resource = qualified(parts[0], q.group)
	if len(parts) > 1 {
		q.name = parts[1] // a subresource stands for its object
	}
	query := r.URL.Query()
	watch, _ := strconv.ParseBool(query.Get("watch"))
	switch {
	case r.Method != http.MethodGet:
		q.verb = map[string]string{"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}[r.Method]
	case watch:
		q.verb = "watch"
	case q.name == "":
		q.verb = "list"
	}
	q.labels, err = labels.Parse(query.Get("labelSelector"))
	if err != nil {
		return q, err
	}
	q.fields, err = fields.ParseSelector(query.Get("fieldSelector"))
	return q, err
}

func (q request) key() string { return strings.TrimPrefix(q.namespace+"/"+q.name, "/") }

func (q request) selects(o *object) bool {
	return o != nil && (q.namespace == "" || q.namespace == o.fields["metadata.namespace"]) &&
		q.labels.Matches(o.labels) && q.fields.Matches(o.fields)
}

// ServeHTTP lets another listener serve the cluster too, such as one with TLS.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	q, err := parse(r)
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	if !s.lockThawed(r) {
		return
	}
	s.requests[q.verb+" "+q.resource]++
	fault, version, unready := s.fault(q.resource), s.version, s.unready
	t := s.tables[q.resource]
	served := q.apiVersion != "" && (slices.Contains(builtIn, q.group) || t != nil && t.apiVersion == q.apiVersion)
	if served {
		t = s.table(q.resource)
	}
	s.mu.Unlock()

	switch {
	case fault != 0:
		refuse(w, fault, fmt.Sprintf("cannot %s resource %q: %s", q.verb, q.resource, http.StatusText(fault)))
	case q.resource == "/version":
		reply(w, map[string]string{"gitVersion": version})
	case q.resource == "/readyz":
		readyz(w, unready, r.URL.Query()["exclude"])
	case q.resource == "/apis":
		reply(w, s.groups())
	case !served:
		refuse(w, http.StatusNotFound, "the server could not find the requested resource")
	case q.verb == "list":
		q.answer(w, s.list(q, t))
	case q.verb == "watch":
		s.watch(w, q, t)
	default:
		s.serveObject(w, q)
	}
}

// lockThawed takes the lock once the server is not frozen. It returns false,
// without the lock, if the client leaves first.
func (s *Server) lockThawed(r *http.Request) bool {
	s.mu.Lock()
	for s.frozen {
		wake := s.wake
		s.mu.Unlock()
		select {
		case <-wake:
		case <-r.Context().Done():
			return false
		}
		s.mu.Lock()
	}
	return true
}

func (s *Server) fault(resource string) int { return cmp.Or(s.failing["*"], s.failing[resource]) }

func (s *Server) groups() any {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := slices.Clone(builtIn)
	for resource := range s.tables {
		_, group, _ := strings.Cut(resource, ".")
		names = append(names, group)
	}
	slices.Sort(names)
	var groups []map[string]string
	for _, name := range slices.Compact(names)[1:] { // the core group has no name
		groups = append(groups, map[string]string{"name": name})
	}
	return map[string]any{"kind": "APIGroupList", "apiVersion": "v1", "groups": groups}
}

// list returns one page. Later pages show later changes too, but carry the
// first one's revision, so a watch from there misses nothing.
func (s *Server) list(q request, t *table) page {
	s.mu.Lock()
	defer s.mu.Unlock()
	limit, _ := strconv.Atoi(q.URL.Query().Get("limit"))
	revision, after, _ := strings.Cut(q.URL.Query().Get("continue"), " ")
	list := page{Items: []json.RawMessage{}}
	list.Metadata.ResourceVersion = cmp.Or(revision, strconv.FormatInt(s.revision, 10))
	last := ""
	for _, key := range slices.Sorted(maps.Keys(t.objects)) {
		if key <= after || !q.selects(t.objects[key]) {
			continue
		}
		if limit > 0 && len(list.Items) == limit {
			list.Metadata.Continue = list.Metadata.ResourceVersion + " " + last
			break
		}
		list.Items, last = append(list.Items, q.view(t.objects[key].json)), key
	}
	if t.kind != "" {
		list.APIVersion, list.Kind = t.apiVersion, t.kind+"List"
	}
	if q.metadataOnly() {
		list.APIVersion, list.Kind = "meta.k8s.io/v1", "PartialObjectMetadataList"
	}
	return list
}

func (s *Server) serveObject(w http.ResponseWriter, q request) {
	body, err := io.ReadAll(q.Body)
	var answer json.RawMessage
	switch {
	case err != nil:
	case q.verb == "create" || q.verb == "update":
		var content map[string]any
		content, err = decode(string(body))
		if err == nil {
			var o *object
			s.locked(func() { o, err = s.put(content) })
			if err == nil {
				answer = o.json
			}
		}
	case q.verb == "patch":
		err = errors.Join(s.Patch(q.resource, q.key(), string(body)), s.Get(q.resource, q.key(), &answer))
	case q.verb == "delete":
		err = errors.Join(s.Get(q.resource, q.key(), &answer), s.Delete(q.resource, q.key()))
	default:
		err = s.Get(q.resource, q.key(), &answer)
	}
	switch {
	case errors.Is(err, errNotFound):
		refuse(w, http.StatusNotFound, err.Error())
	case err != nil:
		refuse(w, http.StatusBadRequest, err.Error())
	default:
		reply(w, q.view(answer))
	}
}

func reply(w io.Writer, body any) {
	_ = json.NewEncoder(w).Encode(body) // a client that has left needs no answer
}

func readyz(w http.ResponseWriter, failing, excluded []string) {
	var report []string
	for _, check := range failing {
		if !slices.Contains(excluded, check) {
			report = append(report, "[-]"+check+" failed: reason withheld\n")
		}
	}
	if len(report) == 0 {
		_, _ = io.WriteString(w, "ok") // a client that has left needs no answer
		return
	}
	http.Error(w, "[+]ping ok\n"+strings.Join(report, "")+"readyz check failed", http.StatusInternalServerError)
}

func refuse(w http.ResponseWriter, code int, message string) {
	if code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "2")
	}
	w.WriteHeader(code)
	reply(w, status(code, message))
}

func status(code int, message string) map[string]any {
	reason := strings.ReplaceAll(http.StatusText(code), " ", "")
	if code == http.StatusGone {
		reason = "Expired"
	}
	return map[string]any{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": message}
}
