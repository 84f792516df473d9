package view

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/rollcall/rollcall/events"
)

// scramble sets a few parts of a value, some to what encoding changes.
func scramble(v reflect.Value, random *rand.Rand) {
	switch {
	case !v.CanSet():
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`{ "spaced": "<out>" }`))
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			scramble(field, random)
		}
	case random.IntN(3) > 0:
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(random.Int64N(3))
	case v.Kind() == reflect.String:
		v.SetString([]string{"a", "<b>", "not UTF-8: \xff"}[random.IntN(3)])
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		scramble(v.Elem(), random)
	case v.Kind() == reflect.Slice:
		length := random.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), length, length))
		for i := range length {
			scramble(v.Index(i), random)
		}
	}
}

// Data that passed for different from its own stored form would be published forever.
func TestNoDataPlainlyDiffersFromItsStoredForm(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	told := 0
	for _, kind := range events.Kinds() {
		var before events.Payload
		var beforeJSON []byte
		for range 200 {
			data, stored := kind.New(), kind.New()
			scramble(reflect.ValueOf(data).Elem(), random)
			text, err := json.Marshal(data)
			if err == nil {
				err = json.Unmarshal(text, stored)
			}
			if err != nil {
				t.Fatal(err)
			}
			if plainlyDiffer(reflect.ValueOf(stored), reflect.ValueOf(data)) {
				t.Fatalf("this %s differs from itself: %s", kind, text)
			}
			if plainlyDiffer(reflect.ValueOf(before), reflect.ValueOf(data)) {
				told++
				if bytes.Equal(beforeJSON, text) {
					t.Fatalf("two of kind %s differ, and both are %s", kind, text)
				}
			}
			before, beforeJSON = stored, text
		}
	}
	if told == 0 {
		t.Error("no difference was ever told")
	}
}
