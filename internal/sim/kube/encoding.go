package kube

import (
	"compress/gzip"
	"encoding/json"
	"net/http"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// gzipAbove is the size from which an API server compresses a reply.
const gzipAbove = 128 << 10

// page is the reply to a list.
type page struct {
	metav1.TypeMeta

	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []json.RawMessage `json:"items"`
}

func (q request) metadataOnly() bool {
	return strings.Contains(q.Header.Get("Accept"), "as=PartialObjectMetadata")
}

// view returns as much of an object as the request asks for.
func (q request) view(object json.RawMessage) json.RawMessage {
	if !q.metadataOnly() {
		return object
	}
	var whole struct{ Metadata json.RawMessage }
	_ = json.Unmarshal(object, &whole) // put encoded it
	return json.RawMessage(`{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":` + string(whole.Metadata) + `}`)
}

// answer sends a page in the encoding that the request asks for.
func (q request) answer(w http.ResponseWriter, list page) {
	encode := func(list page) ([]byte, error) { return json.Marshal(list) }
	if list.Kind == "LeaseList" && strings.HasPrefix(q.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		encode = leasesInProtobuf
	}
	body, err := encode(list)
	if err != nil {
		refuse(w, http.StatusInternalServerError, err.Error())
		return
	}
	if len(body) <= gzipAbove || !strings.Contains(q.Header.Get("Accept-Encoding"), "gzip") {
		_, _ = w.Write(body) // a client that has left needs no answer
		return
	}
	w.Header().Set("Content-Encoding", "gzip")
	compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	_, _ = compressed.Write(body)
	_ = compressed.Close()
}

func leasesInProtobuf(list page) ([]byte, error) {
	leases := coordinationv1.LeaseList{ListMeta: list.Metadata, Items: make([]coordinationv1.Lease, len(list.Items))}
	for i, item := range list.Items {
		if err := json.Unmarshal(item, &leases.Items[i]); err != nil {
			return nil, err
		}
	}
	raw, err := leases.Marshal()
	if err != nil {
		return nil, err
	}
	envelope := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: list.APIVersion, Kind: list.Kind}, Raw: raw}
	message, err := envelope.Marshal()
	return append([]byte("k8s\x00"), message...), err
}
