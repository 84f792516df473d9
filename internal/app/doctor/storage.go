package doctor

import (
	"context"
	"errors"

	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/report/reasons"
	"github.com/rollcall/rollcall/internal/stream"
)

// storage checks that the server can write, and that it has lost nothing.
func (c *Checks) storage(ctx context.Context, s *stream.Stream) {
	switch err := s.CheckStorage(ctx); {
	case errors.Is(err, stream.ErrRefused):
		c.Add("storage", Skipped, "", "only a hub's NATS user may ask whether writes fail")
	case err != nil:
		c.Add("storage", Failed, reasons.FirstStep(findings.ReasonStorageFailing), "%v", err)
	default:
		c.Add("storage", OK, "", "no write has failed")
	}
	switch lost, err := s.Lost(ctx); {
	case err != nil:
		c.Add("stored data", Skipped, "", "%v", err)
	case lost != "":
		c.Add("stored data", Failed, reasons.FirstStep(findings.ReasonDataLost), "events were lost: %s", lost)
	default:
		c.Add("stored data", OK, "", "no loss is recorded")
	}
}
