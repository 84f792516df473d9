// Package dictmap holds many strings that are much alike, as a cluster's nodes are,
// in a fraction of their size. In the view alone, that halves what a watcher holds
// for each node: see internal/dev/bench/watching.
package dictmap

import (
	"iter"
	"maps"
	"slices"

	"github.com/klauspost/compress/s2"
)

// A dictionary takes 32 KiB besides its text, which only so many values of this
// size repay.
const minValues, minValueBytes = 128, 256

// samples is how many values make a dictionary.
const samples = 12

// Map is a map of strings. Once it is large, it compresses each value against a
// sample of them. The zero value is empty and ready. As with a plain map, reads
// may be concurrent, and writes may not.
type Map struct {
	values     map[string]string
	dictionary *s2.Dict // nil while values are plain
	sampled    int      // how many values there were at the last sample
}

// Has reports whether a key is present.
func (m *Map) Has(key string) bool {
	_, ok := m.values[key]
	return ok
}

// Get returns a key's value, or "".
func (m *Map) Get(key string) string {
	value, ok := m.values[key]
	if !ok || m.dictionary == nil {
		return value
	}
	plain, _ := m.dictionary.Decode(nil, []byte(value)) // store encoded it
	return string(plain)
}

// Keys yields the keys in no order. They may be deleted meanwhile.
func (m *Map) Keys() iter.Seq[string] { return maps.Keys(m.values) }

// Delete removes a key, if it is present.
func (m *Map) Delete(key string) { delete(m.values, key) }

// Set gives a key a value.
func (m *Map) Set(key, value string) {
	if m.values == nil {
		m.values = map[string]string{}
	}
	m.store(key, value)
	// Only growth renews the sample. Values that drift from it take a little more room.
	if len(m.values) >= max(minValues, 4*m.sampled) {
		m.sample()
	}
}

func (m *Map) store(key, value string) {
	if m.dictionary != nil {
		value = string(m.dictionary.Encode(nil, []byte(value)))
	}
	m.values[key] = value
}

// sample makes a new dictionary, and compresses every value against it.
func (m *Map) sample() {
	m.sampled = len(m.values)
	// A node's name begins with its pool's, so even steps meet the most pools.
	keys := slices.Sorted(m.Keys())
	var text []byte
	for i := range samples {
		value := m.Get(keys[i*len(keys)/samples])
		text = append(text, value[:min(len(value), s2.MaxDictSize/samples)]...)
	}
	if len(text) < samples*minValueBytes {
		return
	}
	old := *m // the same values, with the dictionary that they have now
	m.dictionary = s2.MakeDict(text, nil)
	for _, key := range keys {
		m.store(key, old.Get(key))
	}
}
