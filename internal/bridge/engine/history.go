package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
	"github.com/pi-operator/pi-operator/internal/bridge/history"
	"github.com/pi-operator/pi-operator/internal/bridge/state"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/internal/pi/sessionfile"
)

// Why the bridge asks Pi about its history. The names are stored.
const (
	purposeCursor        state.Purpose = "cursor"
	purposeCursorRetry   state.Purpose = "cursor_retry"
	purposeSlashCommands state.Purpose = "slash_commands"
	purposeReopen        state.Purpose = "reopen"
	purposeReopened      state.Purpose = "reopened"
)

const (
	historyDir = "history"
	// copyRetryEvery is how often a copy that is behind is tried again, and maxBehind how many are.
	copyRetryEvery = 2 * time.Second
	maxBehind      = 16
)

// historyKeeper is what the engine holds of the conversations, beside the state.
type historyKeeper struct {
	// store serves reads in any goroutine.
	store *history.Store
	// stale is set when Pi may have written entries that the copy lacks.
	stale   bool
	piAlive bool
	retryAt time.Time
	// uncommitted holds what the active turn's frames have announced in this cycle, as no reader of
	// the journal sees those yet.
	uncommitted []sessionfile.Entry
	// unnamedOrigin stands in for a ForkedFrom that the journal lacks.
	unnamedOrigin *protocol.ForkOrigin
	// receiving is set during an import or a seed.
	receiving bool
	// reverting lets one revert through at a time, and drafting is set while that one writes. Any
	// goroutine may use these two.
	reverting sync.Mutex
	drafting  atomic.Bool
}

// openHistory runs after the journal is folded. It writes nothing.
func (e *Engine) openHistory() (err error) {
	sessions := sessionfile.Folder{Dir: e.config.Paths.Sessions, Root: e.config.Paths.Sessions}
	if e.config.Local {
		sessions.Root = ""
	}
	e.history.piAlive = e.state.Pi.Alive
	if e.history.unnamedOrigin, err = e.findUnnamedOrigin(); err != nil {
		return err
	}
	e.history.store, err = history.Open(history.Config{FS: e.config.Store, Dir: historyDir, Sessions: sessions, Cwd: e.config.Paths.Workspace})
	return err
}

// closeHistory may run without openHistory having succeeded.
func (e *Engine) closeHistory() error {
	if e.history.store == nil {
		return nil
	}
	return e.history.store.Close()
}

// prepareConversation runs before each start of Pi, and returns the arguments that open its conversation.
func (e *Engine) prepareConversation() (args []string, resuming bool, err error) {
	e.copyIfStale()
	conversation := e.state.Conversation
	if conversation == nil || conversation.File == "" {
		return e.config.FirstArgs, false, nil
	}
	e.pruneFiles(*conversation)
	// After any other error Pi can start, and the copying that follows reports it.
	resume, err := e.history.store.Prepare(*conversation)
	if errors.Is(err, history.ErrUnusable) {
		return nil, true, err
	}
	if resume.Repair != "" {
		e.emit(&protocol.HistoryRepaired{ConversationID: conversation.ID, Message: resume.Repair})
	}
	next := *conversation
	if next.File = resume.File; err == nil {
		next = e.restoreHead(next)
	}
	if next != *conversation {
		e.emit(&protocol.ConversationChanged{Conversation: next})
		e.noteStanding()
	}
	return rpc.ResumeArgs(next.File), true, nil
}

// pruneFiles leaves all alone while a switch waits, which may be to a file that it would remove.
func (e *Engine) pruneFiles(current protocol.Conversation) {
	if e.state.FindCommand(func(c *state.Command) bool { return c.Type == rpc.SwitchSession }) != nil {
		return
	}
	if err := e.history.store.Prune(current); err != nil {
		e.config.Log.Warn("a session file that a revert left can't be removed", "error", err)
	}
}

// prepareSwitch runs before a writer's command is taken. Pi would open a pruned file as an empty conversation.
func (e *Engine) prepareSwitch(t rpc.CommandType, frame []byte) error {
	if t != rpc.SwitchSession {
		return nil
	}
	return ExplainHistory(e.history.store.Restore(rpc.SwitchTarget(frame)))
}

// reopenPruned mends an extension's switch to a pruned file, of which the bridge learns only when Pi has
// begun a blank conversation there. It reports false if there is none, or Pi is at work on it already.
func (e *Engine) reopenPruned(now protocol.Conversation) bool {
	s := e.state
	if !s.Pi.Ready() || sameConversation(*s.Conversation, now) || s.Occupied() {
		return false
	}
	if _, displaced := e.history.store.Displaced(now); !displaced || e.history.store.Restore(now.File) != nil {
		return false
	}
	e.ask(purposeReopen, rpc.SwitchSession, rpc.SwitchMembers(now.File)...)
	return true
}

// restoreHead returns the conversation to resume. It is a new one if the newest turns of c were lost
// from Pi's file before they could be copied, and are in the journal still.
func (e *Engine) restoreHead(c protocol.Conversation) protocol.Conversation {
	store, head := e.history.store, e.state.HeadTurn
	turn, _ := e.endedTurn(head) // nil for none
	if turn == nil || turn.Entries == nil || turn.Entries.ConversationID != c.ID {
		return c
	}
	if _, err := store.Cut(*turn.Entries); !errors.Is(err, history.ErrNotCopied) {
		return c
	}
	restored, err := e.branchAt(head)
	if err != nil {
		e.emit(&protocol.HistoryRepaired{ConversationID: c.ID, Message: fmt.Sprintf("The conversation goes on without turn %d: %v", head, err)})
		return c
	}
	e.emit(&protocol.HistoryRepaired{ConversationID: c.ID, Message: fmt.Sprintf(
		"The session file had lost turn %d; Pi resumes on conversation %s, which was rebuilt from the journal.", head, restored.ID)})
	return restored
}

// historyReady follows pi_ready. It has Pi confirm the saved cursor.
func (e *Engine) historyReady(before *protocol.Conversation) {
	s := e.state
	e.ask(purposeSlashCommands, rpc.GetCommands)
	switch {
	case !s.Pi.Resumed && s.Pi.Resuming && s.History.Counts.Messages > 0:
		head := s.HeadTurn
		e.conversationChanged(before)
		e.setHistoryStatus(protocol.HistoryFailed, fmt.Sprintf(
			"Pi did not reopen conversation %s, and has begun a new one; revert to turn %d to continue the old one", before.ID, head))
	case s.Pi.Resumed && s.History.Cursor != "":
		e.ask(purposeCursor, rpc.GetEntries, rpc.EntriesSince(s.History.Cursor)...)
	default:
		e.conversationChanged(before)
		e.concludeCheck(protocol.HistoryInSync, "")
	}
}

// takeHistoryResponse follows each response. Commands sent with ask are told apart by their Purpose.
func (e *Engine) takeHistoryResponse(command *state.Command, response rpc.Response) {
	e.history.stale = e.history.stale || !command.Type.IsRead()
	switch purpose := command.Purpose; {
	case purpose == purposeSlashCommands && response.Success:
		if err := e.history.store.SetCommands(response.SlashCommands()); err != nil {
			e.config.Log.Warn("Pi's slash commands can't be stored", "error", err)
		}
	case purpose == purposeCursor || purpose == purposeCursorRetry:
		e.takeCursorVerdict(response.Success, purpose == purposeCursorRetry)
	}
}

func (e *Engine) takeCursorVerdict(confirmed, retried bool) {
	e.copyConversation(e.state.PisConversation())
	switch cursor := e.state.History.Cursor; {
	case confirmed && !retried:
		e.concludeCheck(protocol.HistoryInSync, "")
	case confirmed || cursor == "":
		e.concludeCheck(protocol.HistoryRecovered, "Pi did not know the saved cursor; it was taken anew from Pi's history.")
	case !retried:
		e.ask(purposeCursorRetry, rpc.GetEntries, rpc.EntriesSince(cursor)...)
	default:
		e.note(state.HistoryCopied{Counts: e.state.History.Counts})
		e.setHistoryStatus(protocol.HistoryFailed, fmt.Sprintf(
			"Pi lacks entry %q, so its file changed as it started; close and open the session to have the file rebuilt", cursor))
	}
}

// concludeCheck reports how the history stands after Pi's start, unless something weightier has
// been reported since.
func (e *Engine) concludeCheck(status protocol.HistoryStatus, message string) {
	switch h := e.state.History; {
	case h.Status != protocol.HistoryPending:
	case h.Repair != "":
		e.setHistoryStatus(protocol.HistoryRebuilt, h.Repair)
	default:
		e.setHistoryStatus(status, message)
	}
}

func (e *Engine) setHistoryStatus(status protocol.HistoryStatus, message string) {
	h := e.state.History.History
	if message = rpc.Clip(message, maxMessageBytes); h.Status != status || h.Message != message {
		h.Status, h.Message = status, message
		e.emit(&protocol.HistorySynced{History: h})
	}
}

func (e *Engine) reportRepair(conversationID, message string) {
	e.emit(&protocol.HistoryRepaired{ConversationID: conversationID, Message: message})
	h := e.state.History.History
	h.Status, h.Message = protocol.HistoryRebuilt, message
	e.emit(&protocol.HistorySynced{History: h})
}

func sameConversation(a, b protocol.Conversation) bool { return a.ID == b.ID && a.File == b.File }

// conversationChanged follows conversation_changed.
func (e *Engine) conversationChanged(before *protocol.Conversation) {
	now := *e.state.Conversation
	moved := before != nil && !sameConversation(*before, now)
	if moved {
		e.copyConversation(*before)
		e.reportDisplaced(now)
	}
	e.copyConversation(now)
	if moved {
		e.findHead(e.history.store.Active(now))
	}
}

// reportDisplaced is for an extension that switches and prompts at once, which leaves reopenPruned no time.
func (e *Engine) reportDisplaced(now protocol.Conversation) {
	if id, ok := e.history.store.Displaced(now); ok {
		e.setHistoryStatus(protocol.HistoryFailed, fmt.Sprintf(
			"Pi did not find conversation %s in its file, and has begun a new one; revert to one of its turns to continue it", id))
	}
}

// tendHistory copies, once a cycle, what Pi has written between turns, and what could not be copied before.
func (e *Engine) tendHistory() {
	if e.state.Active == nil {
		e.copyIfStale()
	}
	if len(e.state.History.Behind) > 0 && e.due(e.history.retryAt) {
		e.catchUp()
		e.due(e.history.retryAt)
	}
}

func (e *Engine) copyIfStale() {
	keeper, alive := &e.history, e.state.Pi.Alive
	if keeper.stale || keeper.piAlive && !alive {
		e.copyConversation(e.state.PisConversation())
	}
	keeper.piAlive = alive
}

func (e *Engine) catchUp() {
	for _, conversation := range e.state.History.Behind {
		e.copyConversation(conversation)
	}
}

func (e *Engine) copyConversation(c protocol.Conversation) {
	var err error
	if c.File != "" {
		err = e.history.store.Sync(c)
	}
	e.noteCopy(c, err)
}

// noteCopy records how copying a conversation went. No failure of it stops Pi or a turn.
func (e *Engine) noteCopy(c protocol.Conversation, failure error) {
	s := e.state
	if sameConversation(c, s.PisConversation()) {
		e.history.stale = false
	}
	current := s.Conversation != nil && sameConversation(c, *s.Conversation)
	if current {
		e.noteStanding()
	}
	isThis := func(other protocol.Conversation) bool { return sameConversation(c, other) }
	wasBehind := slices.ContainsFunc(s.History.Behind, isThis)
	// Room can be made on a volume, but a file that Pi has left will not become readable.
	behind := failure != nil && (current || disk.IsFull(failure))
	if behind != wasBehind {
		list := slices.DeleteFunc(slices.Clone(s.History.Behind), isThis)
		if behind {
			list = append(list[max(0, len(list)+1-maxBehind):], c)
		}
		e.note(state.CopiesBehind{Conversations: list})
	}
	switch {
	case behind:
		e.history.retryAt = e.now.Add(copyRetryEvery)
		// Errors can differ from try to try, and the journal must not fill up with them.
		if !wasBehind || s.History.Status != protocol.HistoryFailed {
			e.setHistoryStatus(protocol.HistoryFailed, "The bridge's copy of the conversation is behind: "+failure.Error())
		}
	case wasBehind && len(s.History.Behind) == 0 && s.History.Status == protocol.HistoryFailed:
		e.setHistoryStatus(protocol.HistoryInSync, "")
	}
}

func (e *Engine) noteStanding() {
	counts, cursor, err := e.history.store.Standing(*e.state.Conversation)
	if h := e.state.History; err == nil && (h.Counts != counts || h.Cursor != cursor) {
		e.note(state.HistoryCopied{Cursor: cursor, Counts: counts})
	}
}

// finishHistory runs before an archive is sealed, and reports whether it may be. A copy that waits
// for room holds up the seal, after which it could never be completed.
func (e *Engine) finishHistory() bool {
	if e.history.receiving || e.history.drafting.Load() {
		return false
	}
	for _, conversation := range append(slices.Clone(e.state.History.Behind), e.state.PisConversation()) {
		if conversation.File != "" && disk.IsFull(e.history.store.Sync(conversation)) {
			e.due(e.now.Add(copyRetryEvery))
			return false
		}
	}
	e.catchUp()
	e.copyConversation(e.state.PisConversation())
	if !e.remakeAll() {
		return false
	}
	_ = e.history.store.Close() // all that it wrote is synced
	return true
}
