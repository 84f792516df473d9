package stream_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
)

// FuzzRecord holds that the stream's decoder and encoding/json, which an outside
// reader uses, agree on every body.
func FuzzRecord(f *testing.F) {
	examples, err := filepath.Glob("../../schemas/examples/*.json")
	if err != nil || len(examples) == 0 {
		f.Fatalf("no examples: %v", err)
	}
	for _, path := range examples {
		body, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		var event events.Event
		if err := event.UnmarshalJSON(body); err != nil {
			f.Fatal(err)
		}
		f.Add(event.Subject(), string(body))
	}
	for _, data := range []string{
		`{"UID":"case","u_id":"delimiter"}`,
		`{"uid":"twice","uid":"again","labels":{"a":"1"},"labels":{"b":null}}`,
		`{"uid":"\ud800 ` + "\xff" + `"}`,
		`{"ready":null,"created":null,"taints":[null],"machine":{}}`,
		`{"created":"2026-01-31T4:05:00,1+24:00"}`,
		`{"kubeletPort":1e3}`, `{"ready":7}`, `{"uid":"cut`, `{}} {`, `null`, `[]`, strings.Repeat("[", 20000),
	} {
		for _, kind := range []string{"node", "heat"} {
			f.Add("rollcall.v1.c."+kind+".n", `{"specversion":"1.0","id":"1","source":"s","type":"dev.rollcall.v1.`+kind+`.changed",`+
				`"subject":"n","time":"2026-01-31T14:05:00Z","cluster":"c","data":`+data+`}`)
		}
	}
	f.Fuzz(func(t *testing.T, subject, body string) {
		got, gotErr := stream.Message{Subject: subject, Body: []byte(body)}.Record().Event()
		want, wantErr := events.NewRecord(subject, 0, time.Time{}, []byte(body)).Event()
		if !reflect.DeepEqual(got, want) || fmt.Sprint(gotErr) != fmt.Sprint(wantErr) {
			t.Errorf("%.500s\ngives %+v, %v\n want %+v, %v", body, got.Data, gotErr, want.Data, wantErr)
		}
	})
}
