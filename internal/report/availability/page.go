package availability

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/events"
)

// Page is spans in the form in which they are stored, with encoding/gob. A year of
// a large fleet has millions, so they are numbers, and the names of the nodes are
// packed apart: only a question by node has to unpack them.
type Page struct {
	// Texts are the pools, zones and incidents.
	Texts []string
	// Numbers has seven for each span: its state; its pool, zone and incident, as
	// indexes of Texts; the size of its node's name; its end, less that of the span
	// before; and its length. A span that goes on ends where it begins.
	Numbers []int64
	// Names has the name of each span's node, one after the other, gzipped.
	Names []byte
}

const numbersPerSpan = 7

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
	var names []byte
	var before int64
	for _, s := range spans {
		end := max(s.From, s.Until)
		p.Numbers = append(p.Numbers, int64(s.State), index(s.Pool), index(s.Zone), index(s.Incident), int64(len(s.Node)), end-before, end-s.From)
		names, before = append(names, s.Node...), end
	}
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	_, _ = zipped.Write(names) // a buffer takes all
	_ = zipped.Close()
	p.Names = packed.Bytes()
	return p
}

var errDamaged = errors.New("its spans are damaged")

func (p Page) unpackNames() (string, error) {
	var names strings.Builder
	zipped, err := gzip.NewReader(bytes.NewReader(p.Names))
	if err == nil {
		_, err = io.Copy(&names, io.LimitReader(zipped, int64(len(p.Numbers)/numbersPerSpan+1)*events.MaxNameBytes))
	}
	return names.String(), err
}

// Each hands over the page's spans, in order. They name their nodes only if named is set.
func (p Page) Each(named bool, handle func(Span)) (err error) {
	var names string
	if named {
		if names, err = p.unpackNames(); err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
	}
	if len(p.Numbers)%numbersPerSpan != 0 {
		return errDamaged
	}
	var end int64
	for n := range slices.Chunk(p.Numbers, numbersPerSpan) {
		state, pool, zone, incident, size, step, length := State(n[0]), n[1], n[2], n[3], n[4], n[5], n[6]
		if slices.Min(n[:5]) < 0 || state >= stateCount || max(pool, zone, incident) >= int64(len(p.Texts)) || named && size > int64(len(names)) {
			return errDamaged
		}
		end += step
		span := Span{State: state, Pool: p.Texts[pool], Zone: p.Texts[zone], Incident: p.Texts[incident], From: end - length}
		if length > 0 {
			span.Until = end
		}
		if named {
			span.Node, names = names[:size], names[size:]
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
