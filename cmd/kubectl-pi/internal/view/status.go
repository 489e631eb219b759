package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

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

// PhaseOf sums up a session. The manager knows best why one is not ready, and the bridge what a ready one
// is doing. session may be nil, or else bridge.
func PhaseOf(session *v1alpha1.PiSession, bridge *protocol.State) v1alpha1.SessionPhase {
	switch {
	case bridge == nil, Unmet(session, v1alpha1.ConditionReady) != nil:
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
		state = stateFromStatus(s.Session)
	}
	row("Session", terminal.Bold, s.title())
	row("Phase", phaseStyle(s.Phase), string(s.Phase))
	row("", terminal.Plain, s.cause())
	if refusal := state.BudgetRefusal; refusal != nil {
		row("Refuses", terminal.Bad, "prompts: "+refusal.Message)
	}
	row("Change", terminal.Warn, s.unmet(v1alpha1.ConditionUpToDate))
	row("Expiry", terminal.Warn, s.expiry(now))
	row("Template", terminal.Warn, s.unmet(v1alpha1.ConditionTemplateApplied))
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
	row("Waits for", badIf(!state.ModelSilentSince.IsZero()), awaited(state, now))
	row("Background", terminal.Plain, backgroundOf(state, now))
	row("Queue", terminal.Plain, s.queue())
	if state.Conversation != nil {
		row("Model", terminal.Plain, joinNonEmpty(state.Conversation.Model, labelled("thinking ", state.Conversation.ThinkingLevel)))
	}
	row("Pi", terminal.Plain, piOf(state.Pi))
	row("Left out", terminal.Warn, s.omissions())
	row("Keys", terminal.Warn, s.unmet(v1alpha1.ConditionKeysIsolated))
	if state.Bridge.ID == "" {
		return lines
	}
	row("History", badIf(state.History.Status == protocol.HistoryFailed), historyOf(state.History))
	row("Journal", badIf(state.Journal.Full != ""), journalOf(state))
	row("Volume", badIf(state.Volume.Space != ""), VolumeUse(state.Volume))
	if state.Volume.Space != "" {
		row("", terminal.Plain, VolumeRemedy)
	}
	spend := spent(state.Spend, state.Usage)
	row("Spend", terminal.Plain, formatCost(spend.CostMicros)+" for "+Count(spend.Tokens, "token"))
	row("Budget", terminal.Plain, budgetOf(state))
	return lines
}

func badIf(bad bool) terminal.Style {
	if bad {
		return terminal.Bad
	}
	return terminal.Plain
}

func joinNonEmpty(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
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
	if s.Session.IsSpare() {
		title += ", a spare for pi-attach's next chat"
	}
	if template := s.Session.Status.Template; template != nil {
		title += ", with template " + template.Name
	}
	if from, fork := s.Session.Spec.ForkFrom, s.Session.Status.Fork; from != nil && fork != nil {
		title += fmt.Sprintf(", forked from turn %d of %s", fork.TurnNumber, from.SessionRef.Name)
	}
	return title
}

func (s *Status) cause() string {
	switch {
	case s.Session != nil && len(s.Session.Status.Conditions) == 0:
		return "The manager has not seen the session yet"
	case s.Bridge == nil || s.unmet(v1alpha1.ConditionReady) != "":
		return s.unmet(v1alpha1.ConditionReady)
	case s.Phase != v1alpha1.PhaseDegraded:
		return ""
	case s.Bridge.Journal.Full != "":
		return v1alpha1.ReasonJournalFull + ": " + JournalTrouble(s.Bridge.Journal.Full)
	case s.Bridge.Pi.LastExit != nil:
		return string(s.Bridge.Pi.LastExit.Reason) + ": " + s.Bridge.Pi.LastExit.Message
	default:
		return ""
	}
}

// JournalTrouble says why a journal takes no more, and the way out.
func JournalTrouble(cause protocol.FullCause) string {
	if cause == protocol.FullVolume {
		return "the volume has no room for the journal; free some of it, or make it larger"
	}
	return "the journal is full; let the writer acknowledge, disconnect it with kubectl pi fence, or raise the journal's size"
}

func (s *Status) unmet(kind string) string {
	condition := Unmet(s.Session, kind)
	if condition == nil {
		return ""
	}
	return condition.Reason + ": " + condition.Message
}

func (s *Status) omissions() string {
	if s.Bridge == nil {
		return s.unmet(v1alpha1.ConditionFullyPrepared)
	}
	var lines []string
	for _, omission := range s.Bridge.Pi.Omissions {
		lines = append(lines, omission.Reason+": "+omission.Message)
	}
	return strings.Join(lines, "\n")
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
		since = " " + Age(writer.Since, now) + " ago"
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
		return fmt.Sprintf("%d, running for %s, from %s", turn.Number, Age(turn.StartedAt, now),
			strings.TrimSpace(string(turn.Origin)+" "+turn.Name)) + labelled("\n> ", terminal.Fit(turn.Prompt, 66))
	case state.LastTurn == 0:
		return "none yet"
	default:
		return fmt.Sprintf("none active; %d so far, and the next continues from turn %d", state.LastTurn, state.HeadTurn)
	}
}

func awaited(state *protocol.State, now time.Time) string {
	switch {
	case len(state.Dialogs) > 0:
		return ""
	case state.Journal.Full != "":
		return "room in the journal"
	case state.Stopping != "":
		return "Pi to stop (" + string(state.Stopping) + ")"
	case !state.ModelSilentSince.IsZero():
		return "the model, which has been silent for " + Age(state.ModelSilentSince, now)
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

func backgroundOf(state *protocol.State, now time.Time) string {
	var lines []string
	for _, job := range state.Background {
		lines = append(lines, fmt.Sprintf("%s (pid %d, for %s)", terminal.Fit(job.Command, 44), job.PID, Age(job.Since, now)))
	}
	if until := state.BackgroundUntil; !until.IsZero() {
		lines = append(lines, "This keeps the session awake for at most another "+Age(now, until))
	}
	return strings.Join(lines, "\n")
}

// VolumeRemedy is the way out of a volume that is short of room.
const VolumeRemedy = "Delete files with a prompt, or raise spec.storage.size"

// VolumeUse says how full a volume is, if that is known.
func VolumeUse(volume protocol.Volume) string {
	if volume.CapacityBytes == 0 {
		return ""
	}
	use := formatSize(volume.UsedBytes) + " of " + formatSize(volume.CapacityBytes)
	switch volume.Space {
	case protocol.SpaceLow:
		return use + ", nearly full"
	case protocol.SpaceFull:
		return use + ", full"
	default:
		return use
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
		return joinNonEmpty(pi.Version, strings.ToLower(string(pi.Phase)), losses)
	}
	return joinNonEmpty(pi.Version, fmt.Sprint("process ", pi.Process), origin, losses)
}

func historyOf(history protocol.History) string {
	return joinNonEmpty(string(history.Status), Count(history.Counts.Entries, "entry")) + labelled(": ", history.Message)
}

func journalOf(state *protocol.State) string {
	journal := state.Journal
	parts := []string{formatSize(journal.SizeBytes)}
	if limit := state.Settings.JournalMaxBytes; limit > 0 {
		parts[0] += " of " + formatSize(limit)
	}
	if journal.Full != "" {
		parts = append(parts, "full")
	}
	if journal.Held && journal.Acked != journal.Last {
		parts = append(parts, "kept for the writer while there is room")
	}
	if journal.Drops > 0 {
		parts = append(parts, Count(journal.Drops, "gap"))
	}
	if journal.Repairs > 0 {
		parts = append(parts, Count(journal.Repairs, "repair"))
	}
	return joinNonEmpty(parts...)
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
	add("WRITER", "NAMESPACE", "NAME", "PHASE", "TURNS", "TOKENS", "COST", "AGE")
	for _, session := range sessions {
		phase, writer := PhaseOf(&session, nil), "<none>"
		if session.Status.Writer.Connected {
			writer = cmp.Or(session.Status.Writer.Client, "<unnamed>")
		}
		if session.IsSpare() {
			writer = "<spare for pi-attach>"
		}
		spend := spent(SpendOf(session.Status.Spend), UsageOf(session.Status.Usage))
		add(writer, terminal.Plain("%s", session.Namespace), terminal.Plain("%s", session.Name), phaseStyle(phase)("%s", phase),
			terminal.Plain("%d", session.Status.LastTurnNumber), terminal.Plain("%d", spend.Tokens), terminal.Plain("%s", formatCost(spend.CostMicros)),
			terminal.Plain("%s", Age(session.CreationTimestamp.Time, now)))
	}
	return table.Lines(columns)
}
