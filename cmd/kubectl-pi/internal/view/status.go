package view

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/kubectl-pi/internal/terminal"
)

// Status is what is known of one session. It is also the shape of `status -o json`.
type Status struct {
	Name  string                `json:"name"`
	Phase v1alpha1.SessionPhase `json:"phase"`
	// Session is nil outside Kubernetes.
	Session *v1alpha1.PiSession `json:"session,omitempty"`
	// Bridge is nil while the bridge is down or out of reach.
	Bridge *protocol.State `json:"bridge,omitempty"`
	// Pending are the PiTurns that have yet to start.
	Pending []v1alpha1.PiTurn `json:"pending,omitempty"`
}

// PhaseOf sums up a session from what its bridge says, which is fresher than any status. session may
// be nil, or else bridge.
func PhaseOf(session *v1alpha1.PiSession, bridge *protocol.State) v1alpha1.SessionPhase {
	switch {
	case bridge == nil, session != nil && session.Status.Phase == v1alpha1.PhaseDegraded:
		return cmp.Or(session.Status.Phase, v1alpha1.PhasePending)
	case bridge.Lifecycle != protocol.LifecycleOpen:
		return v1alpha1.SessionPhase(bridge.Lifecycle)
	case bridge.Pi.Phase == protocol.PiCrashLoop || bridge.Journal.Full != "":
		return v1alpha1.PhaseDegraded
	case len(bridge.Dialogs) > 0:
		return v1alpha1.PhaseWaitingForInput
	case bridge.ActiveTurn != nil:
		return v1alpha1.PhaseRunning
	case bridge.Suspended || bridge.ShuttingDown:
		return v1alpha1.PhaseStopping
	case bridge.Pi.Phase != protocol.PiRunning:
		return v1alpha1.PhaseStarting
	default:
		return v1alpha1.PhaseIdle
	}
}

func phaseStyle(phase v1alpha1.SessionPhase) terminal.Style {
	switch phase {
	case v1alpha1.PhaseIdle, v1alpha1.PhaseRunning:
		return terminal.Good
	case v1alpha1.PhaseDegraded:
		return terminal.Bad
	case v1alpha1.PhaseSuspended, v1alpha1.PhaseClosed, v1alpha1.PhaseArchived:
		return terminal.Plain
	default:
		return terminal.Warn
	}
}

// Lines lays the status out. answer is the command that answers a dialog.
func (s *Status) Lines(answer string, now time.Time, columns int) []terminal.Text {
	var lines []terminal.Text
	row := func(label string, style terminal.Style, text string) {
		if text != "" {
			lines = append(lines, terminal.Hang(terminal.Dim("%-11s", label), style, text, columns))
		}
	}
	state := s.Bridge
	if state == nil {
		state = remembered(s.Session)
	}
	row("Session", terminal.Bold, s.title())
	row("Phase", phaseStyle(s.Phase), string(s.Phase))
	row("", terminal.Plain, s.cause())
	row("Change", terminal.Warn, s.unmet(v1alpha1.ConditionUpToDate))
	row("Writer", terminal.Plain, writerOf(state, now))
	row("Turn", terminal.Plain, turnOf(state, now))
	for _, dialog := range state.Dialogs {
		question := strings.TrimSpace(dialog.Title + " " + dialog.Message + " " + strings.Join(dialog.Options, " / "))
		row("Waits for", terminal.Warn, "an answer: "+terminal.Fit(question, maxDetailColumns))
		command := answer
		if len(state.Dialogs) > 1 {
			command += " --dialog " + terminal.Quote(string(dialog.ID))
		}
		lines = append(lines, terminal.Spaces(11)+terminal.Accent("%s %s", command, Choices(dialog)))
	}
	row("Waits for", terminal.Plain, awaited(state))
	row("Queue", terminal.Plain, s.queue())
	if state.Conversation != nil {
		row("Model", terminal.Plain, joined(state.Conversation.Model, labelled("thinking ", state.Conversation.ThinkingLevel)))
	}
	row("Pi", terminal.Plain, piOf(state.Pi))
	if state.Bridge.ID == "" {
		return lines
	}
	row("History", styleIf(state.History.Status == protocol.HistoryFailed), historyOf(state.History))
	row("Journal", styleIf(state.Journal.Full != ""), journalOf(state))
	row("Cost", terminal.Plain, cost(state.Usage)+" for "+Count(tokens(state.Usage), "token"))
	return lines
}

func styleIf(bad bool) terminal.Style {
	if bad {
		return terminal.Bad
	}
	return terminal.Plain
}

func joined(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, ", ")
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + value
}

func (s *Status) title() string {
	if s.Session == nil {
		return s.Name
	}
	title := s.Name + " in " + s.Session.Namespace
	if from, fork := s.Session.Spec.ForkFrom, s.Session.Status.Fork; from != nil && fork != nil {
		title += fmt.Sprintf(", forked from turn %d of %s", fork.TurnNumber, from.SessionRef.Name)
	}
	return title
}

func (s *Status) cause() string {
	switch {
	case s.Session != nil && len(s.Session.Status.Conditions) == 0:
		return "The manager has not seen the session yet"
	case s.Session != nil && s.Phase == s.Session.Status.Phase:
		return s.unmet(v1alpha1.ConditionReady)
	case s.Phase == v1alpha1.PhaseDegraded && s.Bridge.Pi.LastExit != nil:
		return s.Bridge.Pi.LastExit.Message
	default:
		return ""
	}
}

func (s *Status) unmet(kind string) string {
	if s.Session == nil || !meta.IsStatusConditionFalse(s.Session.Status.Conditions, kind) {
		return ""
	}
	condition := meta.FindStatusCondition(s.Session.Status.Conditions, kind)
	return condition.Reason + ": " + condition.Message
}

func (s *Status) queue() string {
	if len(s.Pending) == 0 {
		return ""
	}
	first := s.Pending[0]
	return fmt.Sprintf("%s; the oldest is %s (%s)", Count(len(s.Pending), "PiTurn"), first.Name, cmp.Or(first.Status.Reason, "New"))
}

func writerOf(state *protocol.State, now time.Time) string {
	writer, since := state.Writer, ""
	if !writer.Since.IsZero() {
		since = " " + duration.HumanDuration(max(now.Sub(writer.Since), 0)) + " ago"
	}
	switch turn := state.ActiveTurn; {
	case !writer.Connected && writer.Client == "":
		return "none"
	case !writer.Connected:
		return fmt.Sprintf("none; %s left%s (generation %d)", writer.Client, since, writer.Generation)
	case turn != nil && writer.Since.After(turn.StartedAt):
		return fmt.Sprintf("%s, re-attached to turn %d%s (generation %d)", cmp.Or(writer.Client, "unnamed"), turn.Number, since, writer.Generation)
	default:
		return fmt.Sprintf("%s, attached%s (generation %d)", cmp.Or(writer.Client, "unnamed"), since, writer.Generation)
	}
}

func turnOf(state *protocol.State, now time.Time) string {
	turn := state.ActiveTurn
	switch {
	case turn != nil:
		return fmt.Sprintf("%d, running for %s, from %s", turn.Number, duration.HumanDuration(max(now.Sub(turn.StartedAt), 0)),
			strings.TrimSpace(string(turn.Origin)+" "+turn.Name)) + labelled("\n> ", terminal.Fit(turn.Prompt, 66))
	case state.LastTurn == 0:
		return "none yet"
	default:
		return fmt.Sprintf("none active; %d so far, and the next continues from turn %d", state.LastTurn, state.HeadTurn)
	}
}

func awaited(state *protocol.State) string {
	switch {
	case len(state.Dialogs) > 0:
		return ""
	case state.Journal.Full != "":
		return "room in the journal"
	case state.Stopping != "":
		return "Pi to stop (" + string(state.Stopping) + ")"
	case state.Compacting:
		return "a compaction"
	case state.Pi.Step != "":
		return "the setup step " + state.Pi.Step
	case state.ActiveTurn != nil:
		return "the model or a tool"
	default:
		return ""
	}
}

func piOf(pi protocol.Pi) string {
	origin, losses := "began a new conversation", ""
	if pi.Resumed {
		origin = "resumed its conversation"
	}
	if pi.Restarts > 0 {
		losses = "lost " + Count(pi.Restarts, "time")
	}
	if pi.Phase != protocol.PiRunning {
		return joined(pi.Version, strings.ToLower(string(pi.Phase)), losses)
	}
	return joined(pi.Version, fmt.Sprint("process ", pi.Process), origin, losses)
}

func historyOf(history protocol.History) string {
	return joined(string(history.Status), Count(history.Counts.Entries, "entry")) + labelled(": ", history.Message)
}

func journalOf(state *protocol.State) string {
	journal := state.Journal
	parts := []string{size(journal.SizeBytes)}
	if limit := state.Settings.JournalMaxBytes; limit > 0 {
		parts[0] += " of " + size(limit)
	}
	if journal.Full != "" {
		parts = append(parts, "full")
	}
	if journal.Held && journal.Acked != journal.Last {
		parts = append(parts, "kept until the writer acknowledges")
	}
	if journal.Drops > 0 {
		parts = append(parts, Count(journal.Drops, "gap"))
	}
	if journal.Repairs > 0 {
		parts = append(parts, Count(journal.Repairs, "repair"))
	}
	return joined(parts...)
}

// remembered rebuilds a bridge's state from what the manager last saw of it.
func remembered(session *v1alpha1.PiSession) *protocol.State {
	status := &session.Status
	state := &protocol.State{
		Bridge:       protocol.Bridge{ID: status.Bridge.ID},
		Writer:       protocol.Writer{Generation: protocol.Generation(status.Writer.Generation), Client: status.Writer.Client, Connected: status.Writer.Connected},
		Journal:      protocol.Journal{SizeBytes: status.Journal.SizeBytes, Repairs: status.Journal.Repairs, Drops: status.Journal.Drops},
		Conversation: &protocol.Conversation{Model: cmp.Or(status.Conversation.Model, session.Spec.Pi.Model), ThinkingLevel: status.Conversation.ThinkingLevel},
		History:      protocol.History{Counts: protocol.Counts{Entries: status.Conversation.Entries}},
		LastTurn:     protocol.TurnNumber(status.LastTurnNumber),
		HeadTurn:     protocol.TurnNumber(status.HeadTurnNumber),
		Usage:        UsageOf(status.Usage),
		Pi: protocol.Pi{
			Phase: protocol.PiStopped, Version: status.Pi.Version, Process: uint64(status.Pi.Process), Restarts: status.Pi.Restarts,
			Resumed: meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionResumed),
		},
	}
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Reason == v1alpha1.ReasonPiRunning {
		state.Pi.Phase = protocol.PiRunning
	} else if ready == nil || ready.Status != metav1.ConditionTrue {
		state.Pi.Phase = "not ready"
	}
	if synced := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionHistorySynced); synced != nil {
		state.History.Status, state.History.Message = protocol.HistoryStatus(synced.Reason), synced.Message
	}
	if meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionJournalHealthy) {
		state.Journal.Full = protocol.FullMaxSize
	}
	if turn := status.ActiveTurn; turn != nil && turn.StartTime != nil {
		state.ActiveTurn = &protocol.Turn{Number: protocol.TurnNumber(turn.Number), Name: turn.Name, Origin: protocol.Origin(turn.Origin), StartedAt: turn.StartTime.Time}
	}
	for _, dialog := range status.Dialogs {
		state.Dialogs = append(state.Dialogs, DialogOf(dialog))
	}
	return state
}

// DialogOf returns a dialog of a status as its bridge gave it.
func DialogOf(dialog v1alpha1.Dialog) protocol.Dialog {
	return protocol.Dialog{ID: protocol.DialogID(dialog.ID), Method: dialog.Method, Title: dialog.Title, Message: dialog.Message, Options: dialog.Options}
}

// UsageOf returns the usage of a status as its bridge gave it.
func UsageOf(usage v1alpha1.Usage) protocol.Usage {
	dollars, _ := strconv.ParseFloat(usage.Cost, 64) // An absent cost is none.
	return protocol.Usage{
		InputTokens: usage.InputTokens, OutputTokens: usage.OutputTokens, CacheReadTokens: usage.CacheReadTokens,
		CacheWriteTokens: usage.CacheWriteTokens, CostMicros: int64(math.Round(dollars * 1e6)),
	}
}

// Sessions lists sessions.
func Sessions(sessions []v1alpha1.PiSession, namespaces bool, now time.Time, columns int) []terminal.Text {
	var table terminal.Table
	add := func(last string, cells ...terminal.Text) {
		if !namespaces {
			cells = cells[1:]
		}
		table.Add(last, cells...)
	}
	add("WRITER", "NAMESPACE", "NAME", "PHASE", "TURNS", "COST", "AGE")
	for _, session := range sessions {
		phase, writer := PhaseOf(&session, nil), "<none>"
		if session.Status.Writer.Connected {
			writer = cmp.Or(session.Status.Writer.Client, "<unnamed>")
		}
		add(writer, terminal.Plain("%s", session.Namespace), terminal.Plain("%s", session.Name), phaseStyle(phase)("%s", phase),
			terminal.Plain("%d", session.Status.LastTurnNumber), terminal.Plain("%s", cost(UsageOf(session.Status.Usage))),
			terminal.Plain("%s", duration.HumanDuration(max(now.Sub(session.CreationTimestamp.Time), 0))))
	}
	return table.Lines(columns)
}
