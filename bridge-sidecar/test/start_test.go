package test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
)

func TestASlowStartStaysStartingAndCommandsWaitForIt(t *testing.T) {
	t.Parallel()
	gate := filepath.Join(t.TempDir(), "open")
	b := bt.New(t, bt.Options{Extensions: []string{"stall"}, Env: []string{"STALL_START=" + gate}, Flags: []string{"--stop-grace", "100ms", "--ping-interval", "1s"}})
	b.Start()
	b.AwaitState("Pi's process", func(s *protocol.State) bool { return s.Pi.PID != 0 })
	w := b.Writer()
	w.Prompt("hello")

	// Nothing may happen here, for longer than each of the bridge's timers.
	quiet, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	for state, err := range b.Observer.WatchState(quiet) {
		if err == nil {
			bt.Equal(t, "Pi's phase", state.Pi.Phase, protocol.PiStarting)
		}
	}
	bt.Must(t, os.WriteFile(gate, nil, 0o600))
	bt.Succeeded(t, w.AwaitTurn())
	bt.Equal(t, "Pi's starts", b.AwaitPi().Pi.Process, 1)
}

func TestADialogAwaitedAtStartIsReportedByName(t *testing.T) {
	t.Parallel()
	b := bt.New(t, bt.Options{Extensions: []string{"ask"}, Env: []string{"ASK_AT_START=confirm"}})
	b.Start()
	exit := b.AwaitState("a crash loop", func(s *protocol.State) bool { return s.Pi.Phase == protocol.PiCrashLoop }).Pi.LastExit
	bt.Equal(t, "the reason", exit.Reason, protocol.ReasonDialogAtStart)
	bt.Mentions(t, exit.Message, "Question")
}

func TestABadOptionFailsWaitersWithPisOwnWords(t *testing.T) {
	t.Parallel()
	b := bt.New(t, bt.Options{Pod: true, PiArgs: []string{"--no-such-option"}})
	b.StartBridge()
	w := b.Writer()
	key := w.Prompt("hello")
	b.StartLauncher()

	resolved := bt.AwaitEvent(w, func(e *protocol.CommandResolved) bool { return e.Key == key })
	bt.Equal(t, "the prompt's fate", resolved.Fate, protocol.FateNotDelivered)
	bt.Mentions(t, resolved.Message, "no-such-option")
	exit := b.State().Pi.LastExit
	bt.Equal(t, "the exit status", exit.Code, new(1))
	bt.Mentions(t, exit.Message, "no-such-option")
	bt.Mentions(t, b.Launcher().Output(), "no-such-option")
	b.SameRecords(w.Records)
}

func TestNoTokenOrPromptIsLogged(t *testing.T) {
	t.Parallel()
	const secret, wrongToken = "swordfish", "a-wrong-token-0123456789"
	b := bt.Start(t, bt.Options{Pod: true})
	w := b.Writer()
	w.Run(secret)
	w.Send(&protocol.Launch{Env: map[string]string{"KEY": secret}})
	b.AwaitPiAfter(1)
	w.Refused(bt.Command(`{"id":["`+secret+`"]}`), protocol.CodeBadRequest)
	_, err := b.ClientWith(wrongToken).State(bt.Context(t))
	bt.Refusal(t, err, protocol.CodeUnauthorized)
	_, err = b.ClientWith(wrongToken).Attach(bt.Context(t), client.AttachOptions{})
	bt.Refusal(t, err, protocol.CodeUnauthorized)
	w.Prompt("gate g 1 " + secret)
	b.AwaitGate("g")
	b.KillPi()
	w.AwaitTurn()
	b.Stop()

	log := b.Log()
	bt.Mentions(t, log, "listening")
	for _, private := range []string{secret, wrongToken, bt.WriterToken, bt.ObserverToken, bt.ManagerToken} {
		if strings.Contains(log, private) {
			t.Errorf("the log holds %q", private)
		}
	}
}

func TestALaunchReachesPisNextStartOnceItIsIdle(t *testing.T) {
	t.Parallel()
	b := bt.Start(t, bt.Options{})
	w := b.Writer()
	w.Prompt("gate g 1")
	b.AwaitGate("g")
	folder := b.State().Paths.Launch
	w.Send(&protocol.Launch{
		Files: []protocol.LaunchFile{{Path: "bin/greet", Content: []byte("#!/bin/sh\necho \"$GREETING\"\n"), Executable: true}},
		Args:  []string{"--append-system-prompt", "be brief"},
		Env:   map[string]string{"GREETING": "good morning"},
	})
	w.Refused(&protocol.Launch{Files: []protocol.LaunchFile{{Path: "../outside"}}}, protocol.CodeBadRequest)
	bt.Equal(t, "a launch is pending", b.State().Pi.LaunchPending, true)
	b.Model.Release("g")
	bt.Succeeded(t, w.AwaitTurn())

	bt.Mentions(t, w.Run("bash "+filepath.Join(folder, "bin", "greet")).Reply, "good morning")
	bt.Equal(t, "the conversation goes on", lastAsked(b)[0], "gate g 1")
	bt.Equal(t, "Pi's starts", b.State().Pi.Process, 2)
}
