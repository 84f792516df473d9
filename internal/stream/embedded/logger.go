package embedded

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/internal/retry"
)

// The server tells of trouble with its files only in its log. The tests provoke
// each of these messages from the linked server.
var (
	// writeFailed is followed by the cause. The server then refuses the stream's writes until it is restarted.
	writeFailed = regexp.MustCompile(`(?i)(?:critical write error|disabling JetStream): (?:.*: )?(.+)`)
	// blockCut says that the server has dropped a block's records from a damaged one on.
	blockCut = regexp.MustCompile(`^Filestore \[(.+?)\] indexCacheBuf corrupt record state in .*?(\d+)\.blk`)
	// recordDamaged says that the server has met a record that it cannot read.
	recordDamaged = regexp.MustCompile(`malformed or corrupt message`)
)

// logger is the log of one run of the server. Its notices are routine, so they are debug here.
type logger struct {
	log zerolog.Logger
	// fatal is the first error that the server could not start or run with.
	fatal atomic.Pointer[string]
	// troubled is woken when the server needs a restart.
	troubled chan struct{}

	mu      sync.Mutex
	trouble trouble
}

// trouble is what the server has said of its files.
type trouble struct {
	// writeError is why a write has failed.
	writeError string
	damaged    bool
	cut        []cutBlock
}

type cutBlock struct{ stream, index string }

func (t trouble) any() bool { return t.writeError != "" || t.damaged }

func (l *logger) Noticef(format string, v ...any) { l.log.Debug().Msgf(format, v...) }
func (l *logger) Warnf(format string, v ...any)   { l.note(zerolog.WarnLevel, fmt.Sprintf(format, v...)) }
func (l *logger) Errorf(format string, v ...any) {
	l.note(zerolog.ErrorLevel, fmt.Sprintf(format, v...))
}
func (l *logger) Debugf(string, ...any) {}
func (l *logger) Tracef(string, ...any) {}

func (l *logger) Fatalf(format string, v ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, v...)))
}

func (l *logger) note(level zerolog.Level, message string) {
	l.log.WithLevel(level).Msg(message)
	l.mu.Lock()
	defer l.mu.Unlock()
	failed, cut := writeFailed.FindStringSubmatch(message), blockCut.FindStringSubmatch(message)
	switch {
	case cut != nil:
		l.trouble.damaged = true
		if block := (cutBlock{cut[1], cut[2]}); !slices.Contains(l.trouble.cut, block) {
			l.trouble.cut = append(l.trouble.cut, block)
		}
	case recordDamaged.MatchString(message):
		l.trouble.damaged = true
	case failed != nil:
		l.trouble.writeError = strings.TrimSpace(failed[1])
	default:
		return
	}
	retry.Wake(l.troubled)
}

func (l *logger) troubles() trouble {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.trouble
}
