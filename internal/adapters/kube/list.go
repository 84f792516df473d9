package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/codec/fastjson"
	"github.com/rollcall/rollcall/internal/producers/projection"
)

const (
	// pageSize bounds how many untrimmed objects are in memory at once.
	pageSize = 250
	// fewItems is the length from which a listing is no longer short.
	fewItems = 50
	// replyTimeout is the API server's own limit for a request.
	replyTimeout = time.Minute
)

// position is where a watch begins.
type position struct {
	// collection is the resource's path, in the API version that is served.
	collection      string
	resourceVersion string
	// few says that the listing was short. Its watch then asks for no bookmarks. One comes
	// every minute, and without them it takes at worst a new listing every [watchTime].
	few bool
}

// list returns every item, from the first API version that is served.
func (i Informer) list(ctx context.Context) (items []projection.Item, at position, err error) {
	versions := i.API.Versions
	if versions == nil {
		versions = []string{"v1"}
	}
	for _, version := range versions {
		at.collection = collection(i.API, version)
		switch {
		case i.API.Path != "":
			items, err = i.get(ctx, i.API.Path)
		case i.API.Poll && i.API.Name != "":
			items, err = i.get(ctx, path.Join(at.collection, i.API.Name))
		default:
			items, at.resourceVersion, err = i.pages(ctx, at.collection)
		}
		if Code(err) != http.StatusNotFound {
			break
		}
	}
	at.few = len(items) < fewItems
	return items, at, err
}

// get returns the one object at a path as a listing.
func (i Informer) get(ctx context.Context, path string) ([]projection.Item, error) {
	var raw json.RawMessage
	if err := i.read(ctx, path, "PartialObjectMetadata", &raw); err != nil {
		return nil, err
	}
	_, item, err := i.trim(raw)
	if err != nil {
		return nil, err
	}
	return []projection.Item{item}, nil
}

// pages names no resource version, and so gets the newest state: a cache that
// lags could make a live object look deleted.
func (i Informer) pages(ctx context.Context, collection string) (items []projection.Item, resourceVersion string, err error) {
	query := i.query()
	query.Set("limit", strconv.Itoa(pageSize))
	for {
		var page struct {
			Metadata metav1.ListMeta   `json:"metadata"`
			Items    []json.RawMessage `json:"items"`
		}
		if err := i.read(ctx, collection+"?"+query.Encode(), "PartialObjectMetadataList", &page); err != nil {
			return nil, "", err
		}
		if page.Items == nil && page.Metadata.ResourceVersion == "" {
			// Taking this for an empty list would delete every object.
			return nil, "", fmt.Errorf("the reply is not a list of %s", i.API)
		}
		for _, raw := range page.Items {
			_, item, err := i.trim(raw)
			if err != nil {
				return nil, "", err
			}
			items = append(items, item)
		}
		if page.Metadata.Continue == "" {
			return items, page.Metadata.ResourceVersion, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

func (i Informer) read(ctx context.Context, path, metadataKind string, into any) error {
	var reply bytes.Buffer
	if err := i.Client.fetchPatiently(ctx, path, i.accept(metadataKind), &reply); err != nil {
		return err
	}
	if err := fastjson.Unmarshal(reply.Bytes(), into); err != nil {
		return fmt.Errorf("reading %s: %w", i.API, err)
	}
	return nil
}

// fetchPatiently replaces what reply holds. It gives the server as long as that gives
// itself, and waits out throttling.
func (c *Client) fetchPatiently(ctx context.Context, path string, header http.Header, reply *bytes.Buffer) error {
	_, err := WhileThrottled(ctx, func() (int64, error) {
		ctx, cancel := context.WithTimeout(ctx, replyTimeout)
		defer cancel()
		body, err := c.open(ctx, http.MethodGet, path, header, nil)
		if err != nil {
			return 0, err
		}
		defer body.Close()
		reply.Reset()
		return reply.ReadFrom(http.MaxBytesReader(nil, body, maxReply))
	})
	return err
}

func (i Informer) trim(raw []byte) (projection.Meta, projection.Item, error) {
	meta, item, err := i.Trim(raw)
	if err != nil {
		err = fmt.Errorf("decoding one of %s: %w", i.API, err)
	}
	return meta, item, err
}

func collection(api projection.API, version string) string {
	at := path.Join("/apis", api.Group, version)
	if api.Group == "" {
		at = path.Join("/api", version)
	}
	if api.Namespace != "" {
		at = path.Join(at, "namespaces", api.Namespace)
	}
	return path.Join(at, api.Resource)
}

func (i Informer) query() url.Values {
	query := url.Values{}
	fields := i.API.FieldSelector
	if i.API.Name != "" {
		fields = strings.TrimSuffix("metadata.name="+i.API.Name+","+fields, ",")
	}
	if fields != "" {
		query.Set("fieldSelector", fields)
	}
	if i.API.LabelSelector != "" {
		query.Set("labelSelector", i.API.LabelSelector)
	}
	return query
}

func (i Informer) accept(metadataKind string) http.Header {
	if i.API.MetadataOnly {
		return http.Header{"Accept": {"application/json;as=" + metadataKind + ";g=meta.k8s.io;v=v1, application/json"}}
	}
	return http.Header{"Accept": {"application/json"}}
}
