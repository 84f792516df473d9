package gce

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Put stores a resource as it is given, like another client of the API but
// without validation. at is its path, such as projects/p/global/firewalls/ssh.
// resource is an [Object] or anything else that encodes as one; the server adds
// the fields that the API would.
func (s *Server) Put(at string, resource any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(at, clone(resource))
}

// Patch changes a resource by JSON merge patch, as someone in the console
// might, and reports whether it exists.
func (s *Server) Patch(at string, patch Object) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	object, ok := s.objects[at]
	if ok {
		merge(object, clone(patch))
	}
	return ok
}

// Remove deletes a resource, even one that is in use.
func (s *Server) Remove(at string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.objects, at)
}

// Get returns a copy of a resource, or nil. Numbers in it are float64.
func (s *Server) Get(at string) Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	return clone(s.objects[at])
}

// Paths returns the paths of the resources in some collections, such as
// firewalls, in every project and scope, sorted.
func (s *Server) Paths(collections ...string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.paths(func(at string) bool { return slices.Contains(collections, collectionOf(at)) })
}

// Link returns the URL by which resources refer to the one at a path.
func Link(at string) string { return linkPrefix + at }

func (s *Server) paths(match func(string) bool) []string {
	var paths []string
	for at := range s.objects {
		if match(at) {
			paths = append(paths, at)
		}
	}
	slices.Sort(paths)
	return paths
}

// store keeps object, and sets its output-only fields.
func (s *Server) store(at string, object Object) {
	if old, ok := s.objects[at]; ok {
		object["id"], object["creationTimestamp"] = old["id"], old["creationTimestamp"]
	} else {
		object["id"] = s.newID()
		if object["creationTimestamp"] == nil {
			object["creationTimestamp"] = timestamp()
		}
	}
	object["kind"] = kindOf(collectionOf(at))
	object["name"] = path.Base(at)
	object["selfLink"] = Link(at)
	locate(object, at)
	s.objects[at] = object
}

// locate sets the region or zone of a resource that has one.
func locate(object Object, at string) {
	if sort, _, ok := strings.Cut(scopeOf(at), "/"); ok {
		object[strings.TrimSuffix(sort, "s")] = Link(path.Dir(path.Dir(at)))
	}
}

func (s *Server) newID() string {
	s.lastID++
	return strconv.FormatUint(7e18+s.lastID, 10)
}

func timestamp() string {
	return time.Now().In(time.FixedZone("", -8*60*60)).Format("2006-01-02T15:04:05.000-07:00")
}

func collectionOf(at string) string { return path.Base(path.Dir(at)) }

func kindOf(collection string) string { return "compute#" + strings.TrimSuffix(collection, "s") }

// scopeOf returns global, regions/NAME or zones/NAME.
func scopeOf(at string) string {
	parts := strings.Split(at, "/")
	return strings.Join(parts[2:len(parts)-2], "/")
}

func clone(value any) Object {
	var object Object
	if err := json.Unmarshal(encode(value), &object); err != nil {
		panic(fmt.Sprintf("gce simulator: %v", err))
	}
	return object
}

// merge applies a JSON merge patch.
func merge(object, patch Object) {
	for field, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(object, field)
		case Object:
			inner, ok := object[field].(Object)
			if !ok {
				inner = Object{}
			}
			merge(inner, value)
			object[field] = inner
		default:
			object[field] = value
		}
	}
}
