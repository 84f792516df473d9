package gce

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers/healthcheck"
)

var _ healthcheck.Cloud = (*Client)(nil)

// Is lets the health-check worker tell classes apart without knowing of them.
func (e *Error) Is(target error) bool {
	return target == map[Class]error{
		NotFound: healthcheck.ErrNotFound, AlreadyExists: healthcheck.ErrExists, InUse: healthcheck.ErrInUse,
		Invalid: healthcheck.ErrRejected, Denied: healthcheck.ErrDenied, QuotaExceeded: healthcheck.ErrQuota,
	}[e.Class]
}

// listPage is a page of a plain list, whose items are resources, or of an
// aggregated one, whose items are scopes.
type listPage[Items any] struct {
	Items         Items
	NextPageToken string
	Unreachables  []string
	Warning       struct{ Code string }
}

// Checks implements [healthcheck.Cloud].
func (c *Client) Checks(ctx context.Context, project, api, collection string) ([]healthcheck.Check, []string, error) {
	if collection == healthcheck.HealthChecks {
		return c.genericChecks(ctx, project, api)
	}
	var checks []healthcheck.Check
	m := method{project, collection, "list", api}
	err := c.pages(ctx, m, func(ctx context.Context, conn *conn, token string) (string, error) {
		var page listPage[[]document]
		if err := c.send(ctx, conn, m, http.MethodGet, "global/"+collection, pageQuery(token), nil, &page); err != nil {
			return "", err
		}
		for _, doc := range page.Items {
			checks = append(checks, doc.check(collection, healthcheck.Global))
		}
		return page.NextPageToken, nil
	})
	if err != nil {
		return nil, nil, err
	}
	return checks, nil, nil
}

func (c *Client) genericChecks(ctx context.Context, project, api string) (checks []healthcheck.Check, unreachable []string, err error) {
	partial := false
	m := method{project, healthcheck.HealthChecks, "aggregatedList", api}
	err = c.pages(ctx, m, func(ctx context.Context, conn *conn, token string) (string, error) {
		var page listPage[map[string]struct {
			HealthChecks []document
			Warning      struct{ Code string }
		}]
		query := pageQuery(token)
		if api != "v1" {
			query.Set("returnPartialSuccess", "true") // v1 always does
		}
		if err := c.send(ctx, conn, m, http.MethodGet, "aggregated/healthChecks", query, nil, &page); err != nil {
			return "", err
		}
		for scope, list := range page.Items {
			for _, doc := range list.HealthChecks {
				checks = append(checks, doc.check(healthcheck.HealthChecks, scopeName(scope)))
			}
			if isGap(list.Warning.Code) {
				unreachable = append(unreachable, scopeName(scope))
			}
		}
		for _, scope := range page.Unreachables {
			unreachable = append(unreachable, scopeName(scope))
		}
		partial = partial || isGap(page.Warning.Code)
		return page.NextPageToken, nil
	})
	if err == nil && partial && len(unreachable) == 0 {
		err = &Error{Class: Unavailable, Message: "the list of health checks is partial, and does not say where"}
	}
	if err != nil {
		return nil, nil, err
	}
	slices.Sort(unreachable)
	return checks, slices.Compact(unreachable), nil
}

// isGap reports whether a list's warning means that items may be missing.
func isGap(code string) bool { return code == "UNREACHABLE" || code == "PARTIAL_SUCCESS" }

// scopeName returns global or a region's name, from a path or link to it.
func scopeName(scope string) string { return scope[strings.LastIndex(scope, "/")+1:] }

func pageQuery(token string) url.Values {
	if token == "" {
		return url.Values{}
	}
	return url.Values{"pageToken": {token}}
}

// Check implements [healthcheck.Cloud].
func (c *Client) Check(ctx context.Context, project, api string, id healthcheck.ID) (healthcheck.Check, error) {
	var raw json.RawMessage
	m := method{project, resourceOf(id), "get", api}
	err := c.do(ctx, m, func(ctx context.Context, conn *conn) error {
		return c.send(ctx, conn, m, http.MethodGet, pathOf(id), url.Values{}, nil, &raw)
	})
	if err != nil {
		return healthcheck.Check{}, err
	}
	var doc document
	if err := json.Unmarshal(raw, &doc); err != nil || doc.text("name") != id.Name {
		return healthcheck.Check{}, &Error{Class: Unavailable, Message: fmt.Sprintf("the reply for %s is not that health check", id)}
	}
	check := doc.check(id.Collection, id.Scope)
	check.Document = raw
	return check, nil
}

// Create implements [healthcheck.Cloud].
func (c *Client) Create(ctx context.Context, project, api string, id healthcheck.ID, values events.CheckValues) (string, error) {
	doc := document{"name": id.Name}
	doc.assign(id.Collection, values)
	operation, err := c.mutate(ctx, method{project, resourceOf(id), "insert", api}, http.MethodPost, collectionPath(id), doc)
	if err != nil {
		return "", err
	}
	return v1Link(operation.TargetLink), nil
}

// Update implements [healthcheck.Cloud].
func (c *Client) Update(ctx context.Context, project, api string, current healthcheck.Check, values events.CheckValues) error {
	var doc document
	if err := json.Unmarshal(current.Document, &doc); err != nil {
		return fmt.Errorf("decoding %s: %w", current.ID, err)
	}
	doc.assign(current.Collection, values)
	_, err := c.mutate(ctx, method{project, resourceOf(current.ID), "update", api}, http.MethodPut, pathOf(current.ID), doc)
	return err
}

// Delete implements [healthcheck.Cloud].
func (c *Client) Delete(ctx context.Context, project, api string, id healthcheck.ID) error {
	_, err := c.mutate(ctx, method{project, resourceOf(id), "delete", api}, http.MethodDelete, pathOf(id), nil)
	return err
}

// resourceOf returns the name under which the API documents a check's methods.
func resourceOf(id healthcheck.ID) string {
	if id.Scope != healthcheck.Global {
		return "regionHealthChecks"
	}
	return id.Collection
}

func collectionPath(id healthcheck.ID) string {
	if id.Scope == healthcheck.Global {
		return "global/" + id.Collection
	}
	return "regions/" + url.PathEscape(id.Scope) + "/" + id.Collection
}

func pathOf(id healthcheck.ID) string { return collectionPath(id) + "/" + url.PathEscape(id.Name) }

// v1Link spells a link the same whichever API gave it, so that results do not
// change with the API that happened to be asked last.
func v1Link(link string) string {
	return strings.NewReplacer("/compute/beta/", "/compute/v1/", "/compute/alpha/", "/compute/v1/").Replace(link)
}
