package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
)

// lossesFile holds a line for each loss that has yet to be reported: the stream's
// name, a space, and what it has lost.
const lossesFile = "lost.txt"

type losses struct {
	mu   sync.Mutex
	path string
}

func (l *losses) read() (string, error) {
	content, err := os.ReadFile(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(content), err
}

func (l *losses) add(stream, what string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	line := stream + " " + what + "\n"
	lines, err := l.read()
	if err != nil || strings.Contains(lines, line) {
		return err
	}
	return replaceFile(l.path, []byte(lines+line))
}

// ReportLosses calls report with what each stream has lost to damage, if any has.
// The losses are kept, even across a restart, until report has returned nil.
func (s *Server) ReportLosses(report func(byStream map[string][]string) error) error {
	s.losses.mu.Lock()
	defer s.losses.mu.Unlock()
	lines, err := s.losses.read()
	if lines == "" {
		return err
	}
	byStream := map[string][]string{}
	for line := range strings.Lines(lines) {
		stream, what, _ := strings.Cut(strings.TrimSpace(line), " ")
		byStream[stream] = append(byStream[stream], what)
	}
	if err := report(byStream); err != nil {
		return err
	}
	return os.Remove(s.losses.path)
}

// describe says what was in some holes, as far as that can still be told.
func (b *block) describe(holes []hole) string {
	const named = 5
	var count, size int
	var objects []string
	exact, bounded := true, true
	for _, h := range holes {
		size += h.end - h.start
		remains, whole := b.remains(h)
		for _, r := range remains {
			if ref, err := events.ParseSubject(string(r.subject)); err == nil && !slices.Contains(objects, ref.String()) && len(objects) < named {
				objects = append(objects, ref.String())
			}
		}
		switch {
		case whole:
			count += len(remains)
		case h.before.length > 0 && h.after.sequence > h.before.sequence+1:
			count += int(h.after.sequence - h.before.sequence - 1)
			exact = false
		default:
			bounded = false
		}
	}
	what := text.Count(count, "event")
	if !bounded {
		what = fmt.Sprintf("%d bytes of events", size)
	} else if !exact {
		what = "up to " + what
	}
	what += period(holes[0].before, holes[len(holes)-1].after) + " could not be read"
	if len(objects) > 0 {
		what += " (" + text.Excerpt(strings.Join(objects, ", "), 500) + ")"
	}
	return what
}

// remains returns the damaged records at the start of a hole whose lengths still
// make sense, and whether they are all of it.
func (b *block) remains(h hole) (remains []record, whole bool) {
	for rest := b.data[h.start:h.end]; len(rest) > 0; {
		r, ok := parseRecord(rest)
		if !ok {
			return remains, false
		}
		remains = append(remains, r)
		rest = rest[r.length:]
	}
	return remains, true
}

// period says when the records between two others were stored. Either may be zero.
func period(before, after record) string {
	from, to := before.stored.UTC().Format(time.RFC3339), after.stored.UTC().Format(time.RFC3339)
	switch {
	case before.length == 0 && after.length == 0:
		return ""
	case before.length == 0:
		return " from before " + to
	case after.length == 0:
		return " from after " + from
	case from == to:
		return " of " + from
	}
	return " from between " + from + " and " + to
}
