package availability

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"

	"github.com/rollcall/rollcall/events"
)

// Page is spans in the form in which they are stored, with encoding/gob. A year of
// a large fleet has millions, so they are numbers, and the names of the nodes are
// packed apart: most questions do not have to unpack them.
type Page struct {
	// Texts are the pools, zones and incidents.
	Texts []string
	// Numbers has seven for each span: its state; its pool, zone and incident, as
	// indexes of Texts; its node, as an index of NameSizes; its end, less that of the
	// span before; and its length. A span that goes on ends where it begins.
	Numbers []int64
	// Names has the name of each node, one after the other, gzipped.
	Names     []byte
	NameSizes []int
}

const numbersPerSpan = 7

// table numbers texts in the order in which it first sees them.
type table struct {
	texts   []string
	indexes map[string]int64
}

func (t *table) index(text string) int64 {
	if _, ok := t.indexes[text]; !ok {
		t.indexes[text] = int64(len(t.texts))
		t.texts = append(t.texts, text)
	}
	return t.indexes[text]
}

// NewPage returns a page that holds spans.
func NewPage(spans []Span) Page {
	var p Page
	texts, nodes := table{indexes: map[string]int64{}}, table{indexes: map[string]int64{}}
	var before int64
	for _, s := range spans {
		end := max(s.From, s.Until)
		p.Numbers = append(p.Numbers,
			int64(s.State), texts.index(s.Pool), texts.index(s.Zone), texts.index(s.Incident), nodes.index(s.Node), end-before, end-s.From)
		before = end
	}
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	for _, name := range nodes.texts {
		_, _ = io.WriteString(zipped, name) // a buffer takes all
		p.NameSizes = append(p.NameSizes, len(name))
	}
	_ = zipped.Close()
	p.Texts, p.Names = texts.texts, packed.Bytes()
	return p
}

var errDamaged = errors.New("its spans are damaged")

func (p Page) unpackNames() ([]string, error) {
	zipped, err := gzip.NewReader(bytes.NewReader(p.Names))
	if err != nil {
		return nil, errDamaged
	}
	unpacked, err := io.ReadAll(io.LimitReader(zipped, int64(len(p.NameSizes)+1)*events.MaxNameBytes))
	if err != nil {
		return nil, errDamaged
	}
	names, rest := make([]string, len(p.NameSizes)), string(unpacked)
	for i, size := range p.NameSizes {
		if size < 0 || size > len(rest) {
			return nil, errDamaged
		}
		names[i], rest = rest[:size], rest[size:]
	}
	return names, nil
}

// Each hands over the page's spans, in order. They name their nodes only if named is set.
func (p Page) Each(named bool, handle func(Span)) (err error) {
	var names []string
	if named {
		if names, err = p.unpackNames(); err != nil {
			return err
		}
	}
	if len(p.Numbers)%numbersPerSpan != 0 {
		return errDamaged
	}
	var end int64
	for n := range slices.Chunk(p.Numbers, numbersPerSpan) {
		state, pool, zone, incident, node, step, length := State(n[0]), n[1], n[2], n[3], n[4], n[5], n[6]
		if slices.Min(n[:5]) < 0 || state >= stateCount || max(pool, zone, incident) >= int64(len(p.Texts)) || node >= int64(len(p.NameSizes)) {
			return errDamaged
		}
		end += step
		span := Span{State: state, Pool: p.Texts[pool], Zone: p.Texts[zone], Incident: p.Texts[incident], From: end - length}
		if length > 0 {
			span.Until = end
		}
		if named {
			span.Node = names[node]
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
