package cli

import (
	"errors"
	"time"

	"github.com/pi-operator/pi-operator/internal/bridge/engine"
)

// addDeadlineFlags lets a test reach the engine's deadlines without waiting them out.
func addDeadlineFlags(c *command, deadlines *engine.Deadlines) {
	*deadlines = deadlines.WithDefaults()
	add := func(value *time.Duration, name, usage string) {
		c.Func(name, "for tests: the `duration` "+usage+" (default "+value.String()+")", func(text string) (err error) {
			*value, err = time.ParseDuration(text)
			if err != nil || *value <= 0 {
				return errors.New("not a duration above 0, such as 30s")
			}
			return nil
		})
	}
	add(&deadlines.ModelSilenceTimeout, "model-silence-timeout", "for which a model call may make no progress")
	add(&deadlines.DialogTimeout, "dialog-timeout", "for which a dialog outside any turn stays open")
	add(&deadlines.BackgroundTimeout, "background-timeout", "for which background jobs keep the session from being idle")
	add(&deadlines.ContainerExitWait, "container-exit-wait", "in which the manager can say how Pi's container ended")
}
