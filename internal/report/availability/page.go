package availability

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Page is spans in the form in which they are stored, with encoding/gob. A year of
// a large fleet has millions, so they are numbers, and the names of the nodes are
// packed apart: only a question by node has to unpack them.
type Page struct {
	// Texts are the pools, zones and incidents.
	Texts []string
	// Numbers has six for each span: its state; its pool, zone and incident, as
	// indexes of Texts; its end, less that of the span before; and its length.
	// A span that goes on ends where it begins.
	Numbers []int64
	// Names is a gzipped JSON array with each span's node.
	Names []byte
}

const numbersPerSpan = 6

// NewPage returns a page that holds spans.
func NewPage(spans []Span) Page {
	var p Page
	indexes := map[string]int64{}
	index := func(text string) int64 {
		if _, ok := indexes[text]; !ok {
			indexes[text] = int64(len(p.Texts))
			p.Texts = append(p.Texts, text)
		}
		return indexes[text]
	}
	names := make([]string, len(spans))
	var before int64
	for i, s := range spans {
		end := max(s.From, s.Until)
		p.Numbers = append(p.Numbers, int64(s.State), index(s.Pool), index(s.Zone), index(s.Incident), end-before, end-s.From)
		names[i], before = s.Node, end
	}
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	_ = json.NewEncoder(zipped).Encode(names) // neither strings nor a buffer can fail
	_ = zipped.Close()
	p.Names = packed.Bytes()
	return p
}

var errDamaged = errors.New("its spans are damaged")

// Each hands over the page's spans, in order. They name their nodes only if named is set.
func (p Page) Each(named bool, handle func(Span)) error {
	count := len(p.Numbers) / numbersPerSpan
	var names []string
	if named {
		zipped, err := gzip.NewReader(bytes.NewReader(p.Names))
		if err == nil {
			err = json.NewDecoder(zipped).Decode(&names)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
	}
	if len(p.Numbers) != count*numbersPerSpan || named && len(names) != count {
		return errDamaged
	}
	var end int64
	for i := range count {
		n := p.Numbers[i*numbersPerSpan:]
		state, pool, zone, incident, step, length := State(n[0]), n[1], n[2], n[3], n[4], n[5]
		if slices.Min(n[:4]) < 0 || state >= stateCount || max(pool, zone, incident) >= int64(len(p.Texts)) {
			return errDamaged
		}
		end += step
		span := Span{State: state, Pool: p.Texts[pool], Zone: p.Texts[zone], Incident: p.Texts[incident], From: end - length}
		if length > 0 {
			span.Until = end
		}
		if named {
			span.Node = names[i]
		}
		handle(span)
	}
	return nil
}

// Spans returns the page's spans, with their nodes.
func (p Page) Spans() (spans []Span, err error) {
	err = p.Each(true, func(span Span) { spans = append(spans, span) })
	return spans, err
}
