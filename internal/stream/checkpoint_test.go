package stream

import (
	"testing"
	"time"
)

func FuzzUnpack(f *testing.F) {
	for _, value := range []any{
		index{Checkpoints: []checkpoint{{Through: 500, Latest: time.Unix(1, 0).UTC()}}},
		[]part{{Cluster: "prod", Kind: "node", Sequence: 1}},
		[]Message{{Subject: "rollcall.v1.prod.node.a", Sequence: 1, Body: []byte("{}")}},
	} {
		packed, err := pack(value)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(packed)
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		_ = unpack(packed, new([]part))
		_ = index{Horizon: time.Now()}.unpackParts([][]byte{packed}, func(Message) error { return nil })
		var x index
		if unpack(packed, &x) != nil {
			return
		}
		for _, s := range x.segments(span{10, 1000}, time.Time{}, time.Time{}) {
			if s.after < 10 || s.through > 1000 || s.after >= s.through {
				t.Errorf("segment %v is out of bounds", s)
			}
		}
	})
}
