package api

import (
	"net/http"
	"strings"
)

func (s *server) reachMatrix(q *request) (any, error) {
	state, err := s.state(q)
	if err != nil {
		return nil, err
	}
	clusters := q.clusters
	if len(clusters) == 0 {
		clusters = state.View.Clusters()
	}
	switch {
	case len(clusters) != 1:
		return nil, errorf(http.StatusBadRequest, "cluster: name exactly one, of: %.200s", strings.Join(clusters, ", "))
	case !state.HasCluster(clusters[0]):
		return nil, errorf(http.StatusNotFound, "there is no cluster %.70q", clusters[0])
	}
	return state.ReachMatrix(clusters[0]), nil
}
