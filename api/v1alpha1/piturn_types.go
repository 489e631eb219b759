package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PiTurn is one prompt and the run that answers it. It runs at most once: the session remembers it
// by name, so a PiTurn that is created again gets its old outcome.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=pit,categories=pi
// +kubebuilder:printcolumn:name="Session",type=string,JSONPath=`.spec.sessionRef.name`
// +kubebuilder:printcolumn:name="Turn",type=integer,JSONPath=`.status.number`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name="Origin",type=string,JSONPath=`.status.origin`
// +kubebuilder:printcolumn:name="Tokens",type=integer,JSONPath=`.status.spend.tokens`
// +kubebuilder:printcolumn:name="Cost",type=string,JSONPath=`.status.spend.cost`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Changed",type=integer,JSONPath=`.status.files.changed`,priority=1
// +kubebuilder:printcolumn:name="Added",type=integer,JSONPath=`.status.files.added`,priority=1
// +kubebuilder:printcolumn:name="Removed",type=integer,JSONPath=`.status.files.removed`,priority=1
// +kubebuilder:printcolumn:name="Snapshot",type=string,JSONPath=`.status.files.snapshot`,priority=1
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Finished")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="!has(self.spec.after) || self.spec.after != self.metadata.name",message="spec.after must name another PiTurn"
type PiTurn struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec is the turn that you want. Only abort, abortedBy, answers and deleteAfter can change.
	// +required
	Spec PiTurnSpec `json:"spec"`

	// Status is what the session's journal says of the turn.
	// +kubebuilder:default={observedGeneration: 0}
	// +optional
	Status PiTurnStatus `json:"status,omitzero"`
}

// PiTurnList is a list of PiTurns.
//
// +kubebuilder:object:root=true
type PiTurnList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []PiTurn `json:"items"`
}

// PiTurnSpec describes a turn. A session runs its PiTurns one at a time, in the order in which
// they were created, unless after holds one back.
//
// +kubebuilder:validation:XValidation:rule="has(self.prompt) != has(self.mirror)",message="prompt is required, except in a PiTurn that the manager creates as a mirror, which has none"
// +kubebuilder:validation:XValidation:rule="!has(self.mirror) || !(has(self.after) || has(self.timeout))",message="a mirror takes neither after nor timeout"
// +kubebuilder:validation:XValidation:rule="has(self.prompt) == has(oldSelf.prompt) && (!has(self.prompt) || self.prompt == oldSelf.prompt)",message="prompt is immutable; create a PiTurn with another name"
// +kubebuilder:validation:XValidation:rule="has(self.after) == has(oldSelf.after) && (!has(self.after) || self.after == oldSelf.after)",message="after is immutable"
// +kubebuilder:validation:XValidation:rule="has(self.timeout) == has(oldSelf.timeout) && (!has(self.timeout) || duration(self.timeout) == duration(oldSelf.timeout))",message="timeout is immutable"
// +kubebuilder:validation:XValidation:rule="!has(self.mirror) || !has(self.budget)",message="a mirror takes no budget"
// +kubebuilder:validation:XValidation:rule="(has(self.budget) && has(self.budget.tokens) ? self.budget.tokens : 0) == (has(oldSelf.budget) && has(oldSelf.budget.tokens) ? oldSelf.budget.tokens : 0) && (has(self.budget) && has(self.budget.cost) ? self.budget.cost : 0.0) == (has(oldSelf.budget) && has(oldSelf.budget.cost) ? oldSelf.budget.cost : 0.0)",message="budget is immutable"
// +kubebuilder:validation:XValidation:rule="has(self.writerGeneration) == has(oldSelf.writerGeneration) && (!has(self.writerGeneration) || self.writerGeneration == oldSelf.writerGeneration)",message="writerGeneration is immutable"
// +kubebuilder:validation:XValidation:rule="!has(self.mirror) || !has(self.retries)",message="a mirror takes no retries"
// +kubebuilder:validation:XValidation:rule="(has(self.retries) ? self.retries : 0) == (has(oldSelf.retries) ? oldSelf.retries : 0)",message="retries is immutable"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.abort) || !oldSelf.abort || (has(self.abort) && self.abort)",message="abort can't be taken back"
// +kubebuilder:validation:XValidation:rule="!has(self.promptedBy) || (has(oldSelf.promptedBy) && self.promptedBy == oldSelf.promptedBy)",message="promptedBy can be removed, but not added or changed"
// +kubebuilder:validation:XValidation:rule="!has(self.abortedBy) || (has(self.abort) && self.abort)",message="abortedBy needs abort"
type PiTurnSpec struct {
	// SessionRef is the session that runs the turn: the one of that name now or, if there is none, the next.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	// +required
	SessionRef SessionReference `json:"sessionRef"`

	// Prompt is the text for Pi. Whoever can read the PiTurn can read it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=262144
	// +optional
	Prompt string `json:"prompt,omitempty"`

	// PromptedBy is your user name, for the timeline. Where there is a gateway, the API server refuses any other,
	// here and in abortedBy and an answer's by. Elsewhere these are claims.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	PromptedBy string `json:"promptedBy,omitempty"`

	// After names a PiTurn, of any session in the namespace, that must succeed first. If that one
	// fails or is aborted, this one fails.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	After string `json:"after,omitempty"`

	// Timeout aborts the turn if it runs for longer, and takes the place of the session's
	// turnTimeout. Time spent waiting for the session does not count.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, in units of h, m, s or ms, such as 30m or 1h30m"
	// +optional
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// Budget lowers the session's budget.perTurn for this turn. It can't raise it.
	// +optional
	Budget Limit `json:"budget,omitzero"`

	// DeleteAfter deletes the PiTurn this long after it has finished. Unset, the session's
	// expiry.deleteTurnsAfter holds, or else the PiTurn stays.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, in units of h, m, s or ms, such as 168h for a week"
	// +optional
	DeleteAfter *metav1.Duration `json:"deleteAfter,omitempty"`
	// Retries is how often the work goes on in a new turn after Pi or its pod was lost. That turn tells the
	// model what happened; the prompt is never sent again. The attempts share the budget, and each has the whole timeout.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10
	// +optional
	Retries int32 `json:"retries,omitempty"`

	// Abort stops the turn, or keeps it from starting. Deleting a PiTurn does not stop its turn.
	// +optional
	Abort bool `json:"abort,omitempty"`

	// AbortedBy is the name of the user who set abort.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	AbortedBy string `json:"abortedBy,omitempty"`

	// Answers are replies to the dialogs in status.dialogs. Those that have been used may be removed.
	// +kubebuilder:validation:MaxItems=256
	// +listType=map
	// +listMapKey=dialogID
	// +optional
	Answers []DialogAnswer `json:"answers,omitempty"`

	// WriterGeneration lets the turn run while the writer of that generation is attached; without
	// it, the turn waits for the writer to leave. The turn fails if that writer has been superseded.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=9007199254740991
	// +optional
	WriterGeneration *int64 `json:"writerGeneration,omitempty"`

	// Mirror is set by the manager, on a PiTurn that shows a turn which a daemon or an extension
	// started. Such a PiTurn holds no prompt or reply.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable"
	// +optional
	Mirror *TurnMirror `json:"mirror,omitempty"`
}

// TurnMirror identifies the turn that a PiTurn mirrors.
type TurnMirror struct {
	// BridgeID is the bridge whose journal holds the turn.
	// +kubebuilder:validation:MaxLength=128
	// +required
	BridgeID string `json:"bridgeID"`

	// TurnNumber is the turn's number there.
	// +kubebuilder:validation:Minimum=1
	// +required
	TurnNumber int64 `json:"turnNumber"`
}

// DialogAnswer is the reply to one dialog.
//
// +kubebuilder:validation:XValidation:rule="[has(self.confirmed), has(self.value), has(self.cancelled) && self.cancelled].exists_one(set, set)",message="set exactly one of confirmed, value and cancelled: true"
type DialogAnswer struct {
	// DialogID is the id of a dialog in status.dialogs.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +required
	DialogID string `json:"dialogID"`

	// Confirmed answers a confirm dialog.
	// +optional
	Confirmed *bool `json:"confirmed,omitempty"`

	// Value answers a select, input or editor dialog.
	// +kubebuilder:validation:MaxLength=65536
	// +optional
	Value *string `json:"value,omitempty"`

	// Cancelled dismisses a dialog of any kind.
	// +optional
	Cancelled bool `json:"cancelled,omitempty"`

	// By is the name of the user who answers.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	By string `json:"by,omitempty"`
}

// MaxUserNameLength bounds the names of users in a PiTurn.
const MaxUserNameLength = 256

// TurnPhase is how far a turn has come.
type TurnPhase string

// The phases of a turn. The last three are final.
const (
	TurnPending         TurnPhase = "Pending"
	TurnRunning         TurnPhase = "Running"
	TurnWaitingForInput TurnPhase = "WaitingForInput"
	TurnSucceeded       TurnPhase = "Succeeded"
	TurnFailed          TurnPhase = "Failed"
	TurnAborted         TurnPhase = "Aborted"
)

// Finished reports whether the phase is final.
func (p TurnPhase) Finished() bool {
	return p == TurnSucceeded || p == TurnFailed || p == TurnAborted
}

// PiTurnStatus is the state of a turn.
type PiTurnStatus struct {
	// ObservedGeneration is the generation of the spec that this status reflects.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Phase is Pending, Running or WaitingForInput, and in the end Succeeded, Failed or Aborted.
	// +optional
	Phase TurnPhase `json:"phase,omitempty"`

	// Reason is why the turn waits, or why it ended as it did. The Finished condition has the detail.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Reason string `json:"reason,omitempty"`

	// Conditions are Finished and, once that is True, one of Succeeded, Failed and Aborted.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// SessionUID is the session that spec.sessionRef was found to name. No later one of that name runs the turn.
	// If an earlier one had run it, on the same volume, it is that one.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	// +optional
	SessionUID types.UID `json:"sessionUID,omitempty"`

	// CreationOrder orders the waiting PiTurns that were created within one second. It is the
	// resourceVersion that the PiTurn had when the manager first saw it.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	CreationOrder string `json:"creationOrder,omitempty"`

	// Number is the turn's number in its session, for forks and reverts.
	// +optional
	Number int64 `json:"number,omitempty"`

	// Attempts are the turns that the PiTurn has had, oldest first, once a retry is due. Usage, spend
	// and files then cover them all, startTime is the first one's, and the other fields describe the last.
	// +kubebuilder:validation:MaxItems=11
	// +listType=atomic
	// +optional
	Attempts []TurnAttempt `json:"attempts,omitempty"`

	// BridgeID is the bridge that took the turn.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	BridgeID string `json:"bridgeID,omitempty"`

	// Origin says who started the turn.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Origin string `json:"origin,omitempty"`

	// Cursors locate the turn in the journal.
	// +optional
	Cursors TurnCursors `json:"cursors,omitzero"`

	// Entries locate the turn in Pi's conversation.
	// +optional
	Entries TurnEntries `json:"entries,omitzero"`

	// Dialogs wait for spec.answers. At most 16 are shown.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Dialogs []Dialog `json:"dialogs,omitempty"`

	// Reply is the text of Pi's last message, up to 16 KiB.
	// +kubebuilder:validation:MaxLength=16384
	// +optional
	Reply string `json:"reply,omitempty"`

	// ReplyTruncated says that the reply was longer. "kubectl pi reply" gives all of it.
	// +optional
	ReplyTruncated bool `json:"replyTruncated,omitempty"`

	// Files is what the turn did to the workspace in all its attempts, once it has ended. It is unset without snapshots.
	// +optional
	Files *TurnFiles `json:"files,omitempty"`

	// Usage is what the turn took, once it has ended.
	// +optional
	Usage Usage `json:"usage,omitzero"`

	// Spend is what the turn counted against the budget.
	// +optional
	Spend Spend `json:"spend,omitzero"`

	// StartTime is when the turn began.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// CompletionTime is when the turn ended.
	// +optional
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`

	// SessionDeleteAfter is the session's expiry.deleteTurnsAfter, kept here so that it outlasts the session.
	// +optional
	SessionDeleteAfter *metav1.Duration `json:"sessionDeleteAfter,omitempty"`

	// DeleteTime is when the finished PiTurn will be deleted. There is none while another waits for it
	// in spec.after, or while a later session of the same name would run it again.
	// +optional
	DeleteTime *metav1.Time `json:"deleteTime,omitempty"`
}

// TurnCursors are places in a session's journal.
type TurnCursors struct {
	// Start lies just before the turn: attach after it to replay the whole turn.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Start string `json:"start,omitempty"`

	// End is the record that ended the turn.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	End string `json:"end,omitempty"`
}

// TurnEntries are ids in Pi's session tree.
type TurnEntries struct {
	// ConversationID is the conversation that holds the entries.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	ConversationID string `json:"conversationID,omitempty"`

	// First is the turn's first entry.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	First string `json:"first,omitempty"`

	// Last is the entry that a fork from this turn ends with.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Last string `json:"last,omitempty"`

	// Rebuilt says that Pi's own entries were lost, and that these were made from the journal.
	// +optional
	Rebuilt bool `json:"rebuilt,omitempty"`
}
