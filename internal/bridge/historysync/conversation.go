package historysync

import (
	"errors"
	"fmt"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// preparedStart is the conversation whose file a job has made ready for Pi, unless err says otherwise.
type preparedStart struct {
	conversation protocol.Conversation
	err          error
}

// PrepareStart comes before each start of Pi, and returns the arguments that open its conversation. Until
// it is ready, a job checks the file against the copy, and the caller must ask again in each cycle.
func (k *Keeper) PrepareStart() (args []string, resuming, ready bool, err error) {
	conversation := k.state.Conversation
	switch {
	case conversation == nil || conversation.File == "":
		return k.FirstArgs, false, true, nil
	case k.prepared != nil && k.prepared.conversation == *conversation:
		return rpc.ResumeArgs(conversation.File), true, true, k.prepared.err
	case !k.busy:
		k.startPreparing(*conversation)
	}
	return nil, false, false, nil
}

func (k *Keeper) startPreparing(c protocol.Conversation) {
	k.firstCopy = nil
	// A switch that waits may be to a file that pruning would remove.
	mayPrune := !k.state.HasCommand(func(c *state.Command) bool { return c.Type == rpc.SwitchSession })
	var resume history.Resume
	var err error
	k.runJob(func() {
		if mayPrune {
			if err := k.Store.Prune(c); err != nil {
				k.Log.Warn("a session file that a revert left can't be removed", "error", err)
			}
		}
		resume, err = k.Store.Prepare(c)
	}, func() {
		k.prepared = k.takePrepared(c, resume, err)
		// If Pi does not start in this cycle, the file may change before it does.
		k.tx.AfterCommit(func() { k.prepared = nil })
	})
}

func (k *Keeper) takePrepared(c protocol.Conversation, resume history.Resume, failure error) *preparedStart {
	// After any other failure Pi can start, and the copying that follows reports it.
	if errors.Is(failure, history.ErrUnusable) {
		return &preparedStart{c, failure}
	}
	if resume.Repair != "" {
		k.tx.Emit(&protocol.HistoryRepaired{ConversationID: c.ID, Message: resume.Repair})
	}
	next := c
	next.File = resume.File
	if failure == nil {
		next = k.restoreHead(next)
	}
	if next != c {
		k.tx.Emit(&protocol.ConversationChanged{Conversation: next})
		k.noteCounts()
	}
	return &preparedStart{conversation: next}
}

// restoreHead returns the conversation to resume. It is a new one if the newest turns of c were lost
// from Pi's file before they could be copied, and are in the journal still.
func (k *Keeper) restoreHead(c protocol.Conversation) protocol.Conversation {
	head := k.state.HeadTurn
	turn, _ := k.endedTurn(head) // nil for none
	if turn == nil || turn.Entries == nil || turn.Entries.ConversationID != c.ID {
		return c
	}
	if _, err := k.Store.Cut(*turn.Entries); !errors.Is(err, history.ErrNotCopied) {
		return c
	}
	restored, err := k.branchAt(head)
	if err != nil {
		k.tx.Emit(&protocol.HistoryRepaired{ConversationID: c.ID, Message: fmt.Sprintf("The conversation goes on without turn %d: %v", head, err)})
		return c
	}
	k.tx.Emit(&protocol.HistoryRepaired{ConversationID: c.ID, Message: fmt.Sprintf(
		"The session file had lost turn %d; Pi resumes on conversation %s, which was rebuilt from the journal.", head, restored.ID)})
	return restored
}

// branchAt makes a durable conversation with the history through the end of a turn.
func (k *Keeper) branchAt(number protocol.TurnNumber) (protocol.Conversation, error) {
	cut, err := k.cutAt(number)
	if err != nil {
		return protocol.Conversation{}, err
	}
	draft, err := k.Store.Branch(cut, *k.state.Conversation)
	if err != nil {
		return protocol.Conversation{}, err
	}
	return draft.Conversation(), k.Store.Publish(draft)
}

// PiReady follows pi_ready. It has Pi confirm the saved cursor.
func (k *Keeper) PiReady(before *protocol.Conversation) {
	s := k.state
	k.tx.Ask(state.PurposeSlashCommands, rpc.GetCommands)
	switch {
	case !s.Pi.Resumed && s.Pi.Resuming && s.History.Counts.Messages > 0:
		head := s.HeadTurn
		k.ConversationChanged(before)
		k.setStatus(protocol.HistoryFailed, fmt.Sprintf(
			"Pi did not reopen conversation %s, and has begun a new one; revert to turn %d to continue the old one", before.ID, head))
	case s.Pi.Resumed && s.History.Cursor != "":
		k.tx.Ask(state.PurposeCursor, rpc.GetEntries, rpc.EntriesSince(s.History.Cursor)...)
	default:
		k.ConversationChanged(before)
		k.endCheck(protocol.HistoryInSync, "")
	}
}

// AfterResponse follows each response. Commands sent with Tx.Ask are told apart by their Purpose.
func (k *Keeper) AfterResponse(command *state.Command, response rpc.Response) {
	k.stale = k.stale || !command.Type.IsRead()
	switch purpose := command.Purpose; {
	case purpose == state.PurposeSlashCommands && response.Success:
		if err := k.Store.SetCommands(response.SlashCommands()); err != nil {
			k.Log.Warn("Pi's slash commands can't be stored", "error", err)
		}
	case purpose == state.PurposeCursor || purpose == state.PurposeCursorRetry:
		k.takeCursorCheck(response.Success, purpose == state.PurposeCursorRetry)
	}
}

func (k *Keeper) takeCursorCheck(confirmed, retried bool) {
	k.copyConversation(k.state.PiConversation())
	switch cursor := k.state.History.Cursor; {
	case confirmed && !retried:
		k.endCheck(protocol.HistoryInSync, "")
	case confirmed || cursor == "":
		k.endCheck(protocol.HistoryRecovered, "Pi did not know the saved cursor; it was taken anew from Pi's history.")
	case !retried:
		k.tx.Ask(state.PurposeCursorRetry, rpc.GetEntries, rpc.EntriesSince(cursor)...)
	default:
		k.tx.Note(state.HistoryCopied{Counts: k.state.History.Counts})
		k.setStatus(protocol.HistoryFailed, fmt.Sprintf(
			"Pi lacks entry %q, so its file changed as it started; close and open the session to have the file rebuilt", cursor))
	}
}

// endCheck reports how the history stands after Pi's start, unless something weightier has
// been reported since.
func (k *Keeper) endCheck(status protocol.HistoryStatus, message string) {
	switch h := k.state.History; {
	case h.Status != protocol.HistoryPending:
	case h.Repair != "":
		k.setStatus(protocol.HistoryRebuilt, h.Repair)
	default:
		k.setStatus(status, message)
	}
}

// IsExtensionCommand reports whether an extension had a slash command of that name at Pi's last start.
func (k *Keeper) IsExtensionCommand(name string) bool {
	return k.Store.HasCommand(rpc.SourceExtension, name)
}

// firstCopy is how a job has copied the conversation that Pi left, and then the one that it moved to.
type firstCopy struct {
	left, entered protocol.Conversation
	leftErr       error
}

// CopyFirst reports whether ConversationChanged would be quick for the conversation that Pi is now on. If
// not it starts a job, after which the answer is yes.
func (k *Keeper) CopyFirst(now protocol.Conversation) (done bool) {
	job := &firstCopy{entered: now}
	if k.state.Conversation != nil {
		job.left = *k.state.Conversation
	}
	tried := k.firstCopy != nil && state.SameConversation(k.firstCopy.entered, now)
	// Such a conversation is blank, and a copy of it would hide that it has displaced another.
	_, displaced := k.Store.OwnerOfFile(now)
	if tried || displaced || now.File == "" || state.SameConversation(job.left, now) || k.Store.Has(now) {
		return true
	}
	k.runJob(func() {
		job.leftErr = k.sync(job.left)
		_ = k.sync(now) // ConversationChanged goes on from there, and reports what fails.
	}, func() { k.firstCopy = job })
	return false
}

// ConversationChanged follows conversation_changed.
func (k *Keeper) ConversationChanged(before *protocol.Conversation) {
	now, first := *k.state.Conversation, k.firstCopy
	k.firstCopy = nil
	if before == nil || state.SameConversation(*before, now) {
		k.copyConversation(now)
		return
	}
	if first != nil && state.SameConversation(first.left, *before) {
		k.noteCopy(*before, first.leftErr)
	} else {
		k.copyConversation(*before)
	}
	k.reportDisplaced(now)
	k.copyConversation(now)
	k.findHead(k.Store.Active(now))
}

// PrepareSwitch comes before a writer's switch to a file. Pi would open a pruned one as an empty conversation.
func (k *Keeper) PrepareSwitch(file string) error { return Explain(k.Store.Restore(file)) }

// ReopenPruned mends an extension's switch to a pruned file, of which the bridge learns only when Pi has
// begun a blank conversation there. It reports false if there is none, or Pi is at work on it already.
func (k *Keeper) ReopenPruned(now protocol.Conversation) bool {
	s := k.state
	if !s.Pi.Ready() || state.SameConversation(*s.Conversation, now) || s.Occupied() {
		return false
	}
	if _, displaced := k.Store.OwnerOfFile(now); !displaced {
		return false
	}
	if err := k.Store.Restore(now.File); err != nil {
		return false
	}
	k.tx.Ask(state.PurposeReopen, rpc.SwitchSession, rpc.SwitchMembers(now.File)...)
	return true
}

// reportDisplaced is for an extension that switches and prompts at once, which leaves ReopenPruned no time.
func (k *Keeper) reportDisplaced(now protocol.Conversation) {
	if id, ok := k.Store.OwnerOfFile(now); ok {
		k.setStatus(protocol.HistoryFailed, fmt.Sprintf(
			"Pi did not find conversation %s in its file, and has begun a new one; revert to one of its turns to continue it", id))
	}
}

// Conversation returns the conversation with an id, by default the current one. Its copy then holds what
// Pi has announced, also of a turn that is running.
func (k *Keeper) Conversation(id string) (protocol.Conversation, error) {
	if !k.state.Sealed {
		k.copyIfStale()
	}
	named := protocol.Conversation{ID: id}
	switch current := k.state.Conversation; {
	case current != nil && (id == "" || id == current.ID):
		return *current, nil
	case id != "" && !k.Store.Has(named):
		return named, protocol.Errorf(protocol.CodeNotFound, "the session has no conversation %.128q", id)
	}
	return named, nil
}
