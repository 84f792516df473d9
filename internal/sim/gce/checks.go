package gce

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
)

// Checks returns the paths of all health checks, legacy ones included, sorted.
func (s *Server) Checks() []string {
	return s.Paths("healthChecks", "httpHealthChecks", "httpsHealthChecks")
}

func (s *Server) routeChecks() {
	for collection, scopes := range map[string][]string{
		"healthChecks":      {"global", "regions/{region}"},
		"httpHealthChecks":  {"global"},
		"httpsHealthChecks": {"global"},
	} {
		s.routeReads(collection, scopes...)
		for _, scope := range scopes {
			at := scope + "/" + collection
			s.handle("POST "+at, collection, "insert", s.once(s.insertCheck))
			s.handle("PUT "+at+"/{name}", collection, "update", s.once(s.updateCheck))
			s.handle("PATCH "+at+"/{name}", collection, "patch", s.once(s.updateCheck))
			s.handle("DELETE "+at+"/{name}", collection, "delete", s.once(s.deleteCheck))
		}
	}
}

func (r *request) object() (Object, error) {
	var object Object
	if r.Body == nil || json.NewDecoder(r.Body).Decode(&object) != nil || object == nil {
		return nil, errorf(http.StatusBadRequest, "parseError", "Invalid JSON payload received.")
	}
	return object, nil
}

func (s *Server) insertCheck(r *request) (any, error) {
	check, err := r.object()
	if err != nil {
		return nil, err
	}
	if err := admit(check, r.Resource, r.Version); err != nil {
		return nil, err
	}
	at := r.path + "/" + text(check, "name")
	vacant := func() error {
		if s.objects[at] != nil {
			return errorf(http.StatusConflict, "alreadyExists", "The resource '%s' already exists", at)
		}
		return nil
	}
	if err := vacant(); err != nil {
		return nil, err
	}
	return s.start(r, at, func() error {
		if err := vacant(); err != nil {
			return err
		}
		s.store(at, check)
		return nil
	}), nil
}

func (s *Server) updateCheck(r *request) (any, error) {
	check, err := r.object()
	switch {
	case err != nil:
		return nil, err
	case s.objects[r.path] == nil:
		return nil, notFound(r.path)
	case r.Verb == "patch":
		patch := check
		check = clone(inVersion(s.objects[r.path], r.Version))
		merge(check, patch)
	}
	if check["name"] != r.Name {
		return nil, invalid("resource.name", check["name"], "A resource cannot be renamed.")
	}
	if err := admit(check, r.Resource, r.Version); err != nil {
		return nil, err
	}
	return s.start(r, r.path, func() error {
		if s.objects[r.path] == nil {
			return notFound(r.path)
		}
		s.store(r.path, check)
		return nil
	}), nil
}

// deleteCheck refuses a check in use in both of the ways that Google does: in
// the reply, for a target pool's, and otherwise inside the operation.
func (s *Server) deleteCheck(r *request) (any, error) {
	if s.objects[r.path] == nil {
		return nil, notFound(r.path)
	}
	if err := s.unused(r.path); err != nil && r.Resource == "httpHealthChecks" {
		return nil, err
	}
	return s.start(r, r.path, func() error {
		if s.objects[r.path] == nil {
			return notFound(r.path)
		}
		if err := s.unused(r.path); err != nil {
			return err
		}
		delete(s.objects, r.path)
		return nil
	}), nil
}

// unused fails if any other resource links to the check at a path.
func (s *Server) unused(check string) error {
	users := s.paths(func(at string) bool {
		return !strings.HasSuffix(collectionOf(at), "ealthChecks") && bytes.Contains(encode(s.objects[at]), []byte(check+`"`))
	})
	if len(users) == 0 {
		return nil
	}
	return errorf(http.StatusBadRequest, "resourceInUseByAnotherResource",
		"The health_check resource '%s' is already being used by '%s'", check, users[0])
}

// inVersion returns a resource as one version of the API shows it: only alpha
// knows of UDP checks.
func inVersion(object Object, version string) Object {
	if version != "alpha" && object["udpHealthCheck"] != nil {
		object = clone(object)
		delete(object, "udpHealthCheck")
		delete(object, "type")
	}
	return object
}
