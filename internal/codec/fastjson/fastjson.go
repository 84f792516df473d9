// Package fastjson decodes as encoding/json does, in under half the time, by way
// of Go 1.27's implementation. That saves a quarter of the processor time of a
// worker's cold start: see internal/dev/bench/pipeline.
package fastjson

import (
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// asV1 has the rules of encoding/json, less its first pass over the input.
var asV1 = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// Unmarshal is [json.Unmarshal]. The faster decoder words its errors differently
// in each process, and an error ends up in a finding, so bad input is decoded again.
func Unmarshal(data []byte, v any) error {
	if jsonv2.Unmarshal(data, v, asV1) == nil {
		return nil
	}
	return json.Unmarshal(data, v)
}
