package cli

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/cli/printer"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/source"
)

// watched is an item as a watch last printed it.
type watched struct {
	meta report.Meta
	// content changes when the item is worth printing again.
	content string
}

// watch prints every item, and then each that changes or leaves the listing.
func (g *getter) watch(ctx context.Context, src *source.Source) error {
	p := g.printer()
	var before []watched
	recalled := src.Present(nil).Recall(ctx, g.kind, g.query).Recalled
	return src.Watch(ctx, source.NeedFor(g.kind, "", g.query.Clusters), func(state *report.State) (bool, error) {
		state.Recalled = recalled
		listing, err := state.Select(g.kind, g.query)
		if errors.Is(err, report.ErrNoKind) && before != nil {
			listing, err = report.Listing{}, nil // its last object is gone
		}
		if err != nil {
			return false, err
		}
		last := make(map[[2]string]string, len(before))
		for _, s := range before {
			last[s.meta.Identity()] = s.content
		}
		now := make([]watched, 0, len(listing.Items))
		listing.Items = slices.DeleteFunc(listing.Items, func(item report.Item) bool {
			s := watched{item.Metadata(), g.content(state, item)}
			old, known := last[s.meta.Identity()]
			delete(last, s.meta.Identity())
			now = append(now, s)
			return known && old == s.content
		})
		g.printChanged(p, state, listing)
		for _, s := range before {
			if _, gone := last[s.meta.Identity()]; gone {
				g.printGone(p, s.meta)
			}
		}
		before = now
		return false, p.Err()
	})
}

// content is what the format shows of an item, but for ages.
func (g *getter) content(state *report.State, item report.Item) string {
	switch g.output.value {
	case formatName:
		return ""
	case formatJSON, formatYAML:
		body, _ := json.Marshal(item) // printing it reports the error
		return string(body)
	}
	var texts []string
	for _, cell := range state.Row(g.kind, item, g.output.value == formatWide) {
		if cell.Time.IsZero() {
			texts = append(texts, cell.Text)
		}
	}
	return strings.Join(texts, "\x00")
}

func (g *getter) printChanged(p *printer.Printer, state *report.State, listing report.Listing) {
	for _, item := range listing.Items {
		if !printStreamed(p, g.output.value, item) {
			printListing(p, g.output.value, state, listing, &g.layout)
			g.layout.NoHeaders = true
			return
		}
	}
}

func (g *getter) printGone(p *printer.Printer, meta report.Meta) {
	if printStreamed(p, g.output.value, map[string]any{"cluster": meta.Cluster, "name": meta.Name, "gone": true}) {
		return
	}
	g.notef("Gone from the list: %s %s in %s", g.kind.Singular, meta.Identity()[1], meta.Cluster)
}
