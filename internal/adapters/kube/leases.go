package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollcall/rollcall/internal/codec/fastjson"
	"github.com/rollcall/rollcall/internal/producers/projection"
)

// protobufMagic begins a reply in protobuf.
// https://kubernetes.io/docs/reference/using-api/api-concepts/#protobuf-encoding
const protobufMagic = "k8s\x00"

// Leases lists Leases as they are now. They are most of what is read of a quiet
// cluster, so they are asked for in protobuf, and in one page: before Kubernetes
// 1.34, only a first page is served without asking etcd.
func (c *Client) Leases(ctx context.Context, api projection.API) (*coordinationv1.LeaseList, error) {
	accept := http.Header{"Accept": {runtime.ContentTypeProtobuf + ", application/json"}}
	reply, err := c.fetchPatiently(ctx, collection(api, "v1"), accept)
	if err != nil {
		return nil, err
	}
	list, err := decodeLeases(reply)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", api, err)
	}
	return list, nil
}

func decodeLeases(reply []byte) (*coordinationv1.LeaseList, error) {
	var list coordinationv1.LeaseList
	if message, ok := bytes.CutPrefix(reply, []byte(protobufMagic)); ok {
		var envelope runtime.Unknown
		if err := envelope.Unmarshal(message); err != nil {
			return nil, err
		}
		if err := list.Unmarshal(envelope.Raw); err != nil {
			return nil, err
		}
	} else if err := fastjson.Unmarshal(reply, &list); err != nil {
		return nil, err
	}
	if list.Items == nil && list.ResourceVersion == "" {
		return nil, errors.New("the reply is not a list")
	}
	return &list, nil
}
