package protocol

// The routes. Over TLS each HTTP call needs "Authorization: Bearer TOKEN". Any token may GET. The
// writer's and the manager's may also call the others, but for those marked as the manager's. A
// refusal's body is an Error.
const (
	// PathAttach is the WebSocket.
	PathAttach = "/v1/attach"
	// PathState: GET gives State. With watch=true it streams one State a line, the first at once
	// and then after each change other than a frame or an ack, with an empty line when
	// PingInterval passes in silence.
	PathState = "/v1/state"
	// PathRecords: GET streams one Record a line. Query: after (as in Hello), limit, and
	// follow=true to wait for more, with empty lines as for PathState. A fault ends the stream with
	// an Error line.
	PathRecords = "/v1/records"
	// PathTurns: GET gives a TurnPage of numbered turns, the active one too. Query: after (a turn
	// number), limit. GET PathTurns/NUMBER gives one Turn. POST takes a SubmitRequest and gives its Turn.
	PathTurns = "/v1/turns"
	// PathSubmissions: GET PathSubmissions/NAME gives the Turn submitted under that name.
	// CodeNotFound means that it has not run and is not waiting to, so submitting it is safe.
	PathSubmissions = "/v1/submissions"
	// PathAbort: POST takes an AbortRequest and gives State.
	PathAbort = "/v1/abort"
	// PathAnswer: POST takes an Answer and gives State.
	PathAnswer = "/v1/answer"
	// PathFence: POST takes a FenceRequest and gives State.
	PathFence = "/v1/fence"
	// PathRevert, PathRelease, PathClose, PathOpen and PathArchive: POST does what the message of
	// that name does, without taking the session over, and gives State. The body is the message's
	// fields, with the key optional, and may be empty.
	PathRevert  = "/v1/revert"
	PathRelease = "/v1/release"
	PathClose   = "/v1/close"
	PathOpen    = "/v1/open"
	PathArchive = "/v1/archive"
	// PathFetch: POST brings the branches and tags of the workspace's clone up to date, and gives Fetched. It changes
	// no file outside .git, and is refused with CodeNotEmpty once the session has had a turn.
	PathFetch = "/v1/fetch"
	// PathSettings is the manager's: PUT takes Settings and gives State.
	PathSettings = "/v1/settings"
	// PathSuspend is the manager's: POST takes a SuspendRequest and DELETE cancels it. Both give State.
	PathSuspend = "/v1/suspend"
	// PathContainerExit is the manager's: POST takes a ContainerExit and gives State.
	PathContainerExit = "/v1/container-exit"
)

// QueryGeneration is a parameter of every call but a GET. A writer names its generation in it, and is refused
// with CodeFenced once that is superseded. A call without it is an administrator's.
const QueryGeneration = "generation"

// SubmitRequest runs a prompt as a turn of its own, at most once for its Name. Sent again, it gives
// the same Turn, even in a closed or archived session; with another prompt, CodeKeyReused. A new one
// is refused with CodeBusy unless the session is idle.
type SubmitRequest struct {
	Name   string `json:"name"`
	Prompt string `json:"prompt"`
	// Images go with the prompt. Turn.Images tells whether the bridge is new enough to have taken them.
	Images []Image `json:"images,omitempty"`
	// WriterGeneration lets the prompt run while the writer of that generation is attached. Any
	// other is refused with CodeFenced. Without it an attached writer gives CodeWriterAttached.
	WriterGeneration *Generation `json:"writerGeneration,omitempty"`
	// TimeoutMillis, if set, takes the place of Settings.TurnTimeoutMillis.
	TimeoutMillis int64 `json:"timeoutMs,omitempty"`
	// Owner is kept as Turn.Owner. It is opaque, and may differ when the request is sent again.
	Owner string `json:"owner,omitempty"`
	// Budget lowers Settings.Budget.PerTurn for this turn. It can't raise it.
	Budget Limit `json:"budget,omitzero"`
}

// Fetched is the answer of PathFetch.
type Fetched struct {
	// Current says that a new clone would be at the same commit. It also holds for a workspace that is no clone.
	Current bool `json:"current"`
}

// TurnPage is a page of turns, by rising number.
type TurnPage struct {
	Turns []Turn `json:"turns"`
	// More is set when turns follow this page.
	More bool `json:"more,omitempty"`
}

// AbortRequest stops the work in flight. Each field that is set must match it, or the call is
// refused with CodeTurnNotActive or CodeFenced. With nothing in flight: CodeTurnNotActive.
type AbortRequest struct {
	Turn       TurnNumber  `json:"turn,omitempty"`
	Name       string      `json:"name,omitempty"`
	Generation *Generation `json:"generation,omitempty"`
}

// Answer answers a dialog: Confirmed a confirm, Value the others, or Cancelled any.
type Answer struct {
	DialogID  DialogID `json:"dialogId"`
	Confirmed *bool    `json:"confirmed,omitempty"`
	Value     *string  `json:"value,omitempty"`
	Cancelled bool     `json:"cancelled,omitempty"`
}

// FenceRequest raises the generation, which ends the writer's connection and keeps it out.
type FenceRequest struct {
	// Generation, if set, is the one to supersede. If it is superseded already, nothing changes.
	Generation *Generation `json:"generation,omitempty"`
	// RevokeToken also makes the bridge refuse, from now on, the writer's token that this call
	// carries. Put a new one in the Secret first.
	RevokeToken bool `json:"revokeToken,omitempty"`
}

// SuspendRequest stops Pi and refuses all work, so that the pod can go with nothing lost. It is
// refused with CodeBusy unless the session is idle and the fields still match its State. Sent again
// while suspended, it succeeds.
type SuspendRequest struct {
	EndedTurns int64      `json:"endedTurns"`
	Generation Generation `json:"generation"`
	// EvenIfAttached grants it while a writer is attached, as for an upgrade. Without it that gives
	// CodeWriterAttached.
	EvenIfAttached bool `json:"evenIfAttached,omitempty"`
}

// WhenFull is what a journal at its size limit does.
type WhenFull string

// The choices.
const (
	// WhenFullPause makes Pi wait until the writer acknowledges, unless that writer is gone.
	WhenFullPause WhenFull = "Pause"
	// WhenFullDropOldest drops the oldest records and reports the gap.
	WhenFullDropOldest WhenFull = "DropOldest"
)

// Bounds of Settings.JournalMaxBytes.
const (
	MinJournalBytes     = 1 << 20
	DefaultJournalBytes = 1 << 30
)

// Settings is what a session's spec says to its bridge. Empty fields take their defaults.
type Settings struct {
	// Cordoned refuses a prompt that would start a turn, with CodeUnavailable, since the pod is to leave its node.
	Cordoned bool `json:"cordoned,omitempty"`
	// State is the spec's lifecycle. The stricter of it and the writer's holds.
	State Lifecycle `json:"state"`
	// GenerationFloor is the highest generation that was ever seen. A bridge that is below it, as on
	// a restored volume, rises to it and fences its writer.
	GenerationFloor   Generation `json:"generationFloor,omitempty"`
	TurnTimeoutMillis int64      `json:"turnTimeoutMs,omitempty"`
	JournalMaxBytes   int64      `json:"journalMaxBytes"`
	JournalWhenFull   WhenFull   `json:"journalWhenFull"`
	Budget            Budget     `json:"budget,omitzero"`
}
