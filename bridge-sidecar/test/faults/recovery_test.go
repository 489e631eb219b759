package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

func TestAnExitFailsTheTurnWithItsStatusAndStderr(t *testing.T) {
	t.Parallel()
	b := startPod(t)
	w := b.Writer()
	turn := w.Run("deltas 3 exit 7 famous last words")
	bt.Ended(t, turn, protocol.OutcomeFailed, protocol.ReasonPiExited)
	bt.Mentions(t, turn.Message, "7", "famous last words")
	bt.Mentions(t, b.Launcher().Output(), "famous last words")
	bt.Equal(t, "the exit status", b.State().Pi.LastExit.Code, new(7))
	bt.Succeeded(t, w.Run("hello"))
}

func TestALossIsReportedOnceThoughTheBridgeIsKilledDuringRecovery(t *testing.T) {
	t.Parallel()
	for name, pod := range map[string]bool{"run": false, "pod": true} {
		for victim, reason := range map[string]protocol.Reason{"pi": protocol.ReasonPiExited, "launcher": protocol.ReasonLauncherLost} {
			t.Run(name+"/"+victim, func(t *testing.T) {
				t.Parallel()
				b := bt.Start(t, bt.Options{StandIn: true, Pod: pod})
				w := b.Writer()
				// The bridge dies before the loss, at it, once it is recorded, and as Pi starts again.
				for round, records := range []int{-1, 0, 1, 4} {
					hang(w, "hang")
					loseAndKillBridge(b, w, victim, records)
					b.StartBridge()
					b.KillBridge()
					b.StartBridge()
					b.AwaitState("the recovery", func(s *protocol.State) bool { return s.ActiveTurn == nil && s.Pi.Phase == protocol.PiRunning })
					bt.Succeeded(t, w.Run("hello"))
					ended := bt.Events[*protocol.TurnEnded](w.Records)
					bt.Equal(t, "outcomes", len(ended), 2*(round+1))
					bt.Ended(t, &ended[2*round].Turn, protocol.OutcomeFailed, reason)
				}
			})
		}
	}
}

// loseAndKillBridge kills the bridge once w has read that many records after the loss, or with -1 before it.
func loseAndKillBridge(b *bt.Bridge, w *bt.Peer, victim string, records int) {
	pi := b.Pi()
	if records < 0 {
		b.KillBridge()
	}
	switch {
	case victim == "pi":
		b.Signal(pi.PID, syscall.SIGKILL)
	case b.Pod:
		b.KillLauncher()
		b.StartLauncher()
	default:
		b.Signal(pi.LauncherPID, syscall.SIGKILL)
	}
	if records < 0 {
		return
	}
	for range records {
		w.Await("a record of the recovery", func(*protocol.Record) bool { return true })
	}
	b.KillBridge()
}

func TestACrashLoopBacksOffNamesItsCauseAndMendsItself(t *testing.T) {
	t.Parallel()
	b := bt.New(t, bt.Options{StandIn: true})
	mended := filepath.Join(t.TempDir(), "mended")
	b.Command = filepath.Join(t.TempDir(), "pi")
	script := fmt.Sprintf("#!/bin/sh\n[ \"$1\" = --version ] || [ -e %q ] && exec %q \"$@\"\necho no such model >&2\nexit 3\n",
		mended, testenv.Build(t, "./test/standin"))
	bt.Must(t, os.WriteFile(b.Command, []byte(script), 0o700))
	b.Start()
	w := b.Writer()
	pi := b.AwaitState("a crash loop", func(s *protocol.State) bool { return s.Pi.Phase == protocol.PiCrashLoop }).Pi
	bt.Mentions(t, pi.LastExit.Message, "no such model")
	bt.Eventually(t, "a prompt to fall between attempts", func() bool {
		_, err := w.Session.Send(bt.Context(t), client.Prompt("hello"))
		return protocol.CodeOf(err) == protocol.CodePiUnavailable && strings.Contains(err.Error(), "no such model")
	})
	bt.Must(t, os.WriteFile(mended, nil, 0o600))
	b.AwaitPi()
	bt.Succeeded(t, w.Run("hello"))

	var exited time.Time
	for _, record := range w.Records {
		switch event := record.Event.(type) {
		case *protocol.PiExited:
			if event.Process == pi.LastExit.Process {
				exited = record.Time
			}
		case *protocol.PiStarted:
			if event.Process == pi.LastExit.Process+1 && (record.Time.Before(pi.NextStart) || !pi.NextStart.After(exited)) {
				t.Errorf("Pi exited at %v, was due at %v and started at %v", exited, pi.NextStart, record.Time)
			}
		}
	}
}

func TestAPiThatCantBeUsedIsRefusedByName(t *testing.T) {
	t.Parallel()
	for reason, c := range map[protocol.Reason]struct {
		options bt.Options
		words   []string
	}{
		protocol.ReasonPiTooOld:    {bt.Options{Env: []string{"STANDIN_VERSION=0.87.1"}}, []string{"0.87.1", protocol.MinPiVersion}},
		protocol.ReasonSpawnFailed: {bt.Options{Command: "no-such-pi"}, []string{"no-such-pi"}},
	} {
		t.Run(string(reason), func(t *testing.T) {
			t.Parallel()
			c.options.StandIn, c.options.Pod = true, true
			b := bt.New(t, c.options)
			b.Start()
			exit := b.AwaitState("a crash loop", func(s *protocol.State) bool { return s.Pi.Phase == protocol.PiCrashLoop }).Pi.LastExit
			bt.Equal(t, "the reason", exit.Reason, reason)
			bt.Mentions(t, exit.Message, c.words...)
			bt.Equal(t, "Pi's input", b.StandInInput(), "")
		})
	}
}
