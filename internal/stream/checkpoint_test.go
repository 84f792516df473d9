package stream

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
	"time"
)

func FuzzUnpack(f *testing.F) {
	add := func(packed []byte, err error) {
		if err != nil {
			f.Fatal(err)
		}
		f.Add(packed)
	}
	add(pack(index{Checkpoints: []checkpoint{{Through: 500, Latest: time.Unix(1, 0).UTC()}}}))
	add(pack(part{Cluster: "prod", Kind: "node", Sequence: 1}))
	add(pack(Message{Subject: "rollcall.v1.prod.node.a", Sequence: 1, Body: []byte("{}")}))
	f.Fuzz(func(t *testing.T, packed []byte) {
		_, _ = unpack[part](packed)
		_, _ = index{Horizon: time.Now()}.unpackPart(packed)
		stored, _ := unpack[index](packed)
		if len(stored) == 0 {
			return
		}
		for _, s := range stored[0].segments(span{10, 1000}, time.Time{}, time.Time{}) {
			if s.after < 10 || s.through > 1000 || s.after >= s.through {
				t.Errorf("segment %v is out of bounds", s)
			}
		}
	})
}

func TestAPartThatIsCutShortIsRefused(t *testing.T) {
	msgs := make([]Message, 100)
	for i := range msgs {
		msgs[i] = Message{Sequence: uint64(i), Body: bytes.Repeat([]byte{byte(i)}, 1000)}
	}
	packed, err := pack(msgs...)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := unpack[Message](packed); err != nil || !reflect.DeepEqual(got, msgs) {
		t.Fatalf("the whole part gives %d messages, and error %v", len(got), err)
	}
	for length := range packed {
		if _, err := unpack[Message](packed[:length]); !errors.Is(err, errBadCheckpoint) {
			t.Fatalf("its first %d bytes give error %v", length, err)
		}
	}
}
