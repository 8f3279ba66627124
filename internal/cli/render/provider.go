package render

import (
	"fmt"
	"time"

	"parley.dev/parley/api/live"
	"parley.dev/parley/internal/cli/safe"
)

func (f *Feed) providerChanged(now live.Provider, style Style) {
	before := f.provider
	f.provider = now
	switch {
	case now.BreakerOpen && !before.BreakerOpen:
		f.Block(style.Notice(Yellow, "! ", "The breaker is open."))
	case now.Name == before.Name:
	case now.Fallback && now.Position >= before.Position:
		f.Block(style.Notice(Yellow, "! ", safe.Text(fmt.Sprintf("Falling back to %s (%s): %s", now.Name, now.Model, now.Error))))
	case before.Fallback:
		// A turn returns to an earlier provider before anyone knows whether it has recovered.
		f.Block(style.Notice(Dim, "· ", safe.Line(fmt.Sprintf("Trying %s (%s) again", now.Name, now.Model))))
	}
}

func (f *Feed) retryScheduled(e *live.Event, style Style) {
	retry := e.Retry
	f.retryAt = retry.At
	f.Block(style.Notice(Yellow, "! ", safe.Text(fmt.Sprintf("Retrying %s after %s (attempt %d of %d). %s",
		retry.Provider, retry.At.Sub(e.Time).Round(time.Second), retry.Attempt, retry.MaxAttempts, e.Text))))
}
