package engine

import (
	"context"
	"errors"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/journal"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
)

// DelayJobs must come before Run.
func (e *Engine) DelayJobs(delay time.Duration) { e.jobDelay = delay }

// LiveAndReplayed calls compare, just after a commit, with the live state and with the one that the journal's files give.
func (e *Engine) LiveAndReplayed(ctx context.Context, compare func(live, replayed *state.State)) error {
	var failure error
	err := e.do(ctx, func() error {
		e.tx.AfterCommit(func() {
			replayed := state.New()
			var files *journal.Journal
			if files, failure = journal.Open(e.config.Store, JournalDir, journal.Options{ReadOnly: true}, replayed); failure == nil {
				compare(e.state, replayed)
				failure = files.Close()
			}
		})
		return nil
	})
	return errors.Join(err, failure)
}
