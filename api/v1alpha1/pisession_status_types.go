package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SessionPhase sums up a session for people. Programs should prefer conditions.
type SessionPhase string

// The phases of a session.
const (
	// PhasePending: the pod does not run yet, or its bridge has not answered yet.
	PhasePending SessionPhase = "Pending"
	// PhaseStarting: the bridge serves, and Pi is being prepared or started.
	PhaseStarting SessionPhase = "Starting"
	// PhaseIdle: Pi waits for a prompt.
	PhaseIdle SessionPhase = "Idle"
	// PhaseRunning: a turn is active.
	PhaseRunning SessionPhase = "Running"
	// PhaseWaitingForInput: a dialog is open.
	PhaseWaitingForInput SessionPhase = "WaitingForInput"
	// PhaseDegraded: something is wrong, and the Ready condition says what.
	PhaseDegraded SessionPhase = "Degraded"
	// PhaseStopping: Pi or the pod is on its way down.
	PhaseStopping SessionPhase = "Stopping"
	// PhaseSuspended: the session was idle, and has no pod until it is needed.
	PhaseSuspended SessionPhase = "Suspended"
	// PhaseClosed: the session takes no turns until it is opened.
	PhaseClosed SessionPhase = "Closed"
	// PhaseArchived: the session's data is sealed.
	PhaseArchived SessionPhase = "Archived"
)

// PiSessionStatus is the state of a session. It is written when something changes for good or for
// a while, never for each frame, and it keeps the last values seen while there is no pod.
type PiSessionStatus struct {
	// ObservedGeneration is the generation of the spec that this status reflects.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Phase is Pending, Starting, Idle, Running, WaitingForInput, Degraded, Stopping, Suspended,
	// Closed or Archived.
	// +optional
	Phase SessionPhase `json:"phase,omitempty"`

	// Conditions are Ready, Reachable, Attached, Resumed, HistorySynced, JournalHealthy,
	// VolumeHealthy, FullyPrepared, KeysIsolated, EgressLimited, WithinBudget, TemplateApplied and
	// UpToDate, and Stalled while only a change of the spec can help.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// State is the one in force on the volume: the stricter of spec.state and the writer's.
	// +optional
	State SessionState `json:"state,omitempty"`

	// ClosedByWriter says that the writer closed or archived the session. The annotation
	// pi-operator.dev/open-at undoes a close.
	// +optional
	ClosedByWriter bool `json:"closedByWriter,omitempty"`

	// Template is the PiTemplate that lies under the spec, as the manager last saw it.
	// +optional
	Template *TemplateStatus `json:"template,omitempty"`

	// Endpoint is the bridge's URL inside the cluster. It is unset if the session has no Service.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Endpoint string `json:"endpoint,omitempty"`

	// Gateway is how the gateway reaches the bridge. It is unset if there is none, or if the pod is older than it.
	// +optional
	Gateway *GatewayStatus `json:"gateway,omitempty"`

	// Bridge identifies the journal.
	// +optional
	Bridge BridgeStatus `json:"bridge,omitzero"`

	// Pi describes Pi's process.
	// +optional
	Pi PiStatus `json:"pi,omitzero"`

	// Writer describes the daemon that may prompt.
	// +optional
	Writer WriterStatus `json:"writer,omitzero"`

	// Journal describes the journal as of the last change of this status.
	// +optional
	Journal JournalStatus `json:"journal,omitzero"`

	// Volume is how full the session's volume was at the last change of this status.
	// +optional
	Volume *VolumeStatus `json:"volume,omitempty"`

	// Conversation is Pi's native session. A PiSession has many over time.
	// +optional
	Conversation ConversationStatus `json:"conversation,omitzero"`

	// ActiveTurn is the turn in flight.
	// +optional
	ActiveTurn *ActiveTurn `json:"activeTurn,omitempty"`

	// ModelSilentSince is when a model call that seems stuck last made progress.
	// +optional
	ModelSilentSince *metav1.Time `json:"modelSilentSince,omitempty"`

	// Background is the work that tools have left running. It keeps the session from being suspended
	// or given a new pod. At most 16 jobs are shown.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Background []BackgroundJob `json:"background,omitempty"`

	// LastTurnNumber is the highest number given to a turn, inherited ones included.
	// +optional
	LastTurnNumber int64 `json:"lastTurnNumber,omitempty"`

	// HeadTurnNumber is the ended turn that the conversation continues from. A revert lowers it.
	// +optional
	HeadTurnNumber int64 `json:"headTurnNumber,omitempty"`

	// MirroredTurnNumber is the last turn that the manager has considered for a mirror.
	// +optional
	MirroredTurnNumber int64 `json:"mirroredTurnNumber,omitempty"`

	// ReportedActions counts the prompts, answers, aborts and reverts that the manager has raised Events for.
	// +optional
	ReportedActions int64 `json:"reportedActions,omitempty"`

	// Dialogs wait for an answer. At most 16 are shown.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Dialogs []Dialog `json:"dialogs,omitempty"`

	// Usage sums the turns that have ended in this session.
	// +optional
	Usage Usage `json:"usage,omitzero"`

	// Spend is what counts against spec.budget.total.
	// +optional
	Spend Spend `json:"spend,omitzero"`

	// ForkSourceID is the bridge that the source of spec.forkFrom had when the manager first saw it.
	// A later session of that name, with another history, does not take its place.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	ForkSourceID string `json:"forkSourceID,omitempty"`

	// Fork is set once the history of spec.forkFrom has arrived.
	// +optional
	Fork *ForkStatus `json:"fork,omitempty"`

	// LastEviction is the last time that kubelet evicted the session's pod.
	// +optional
	LastEviction *Eviction `json:"lastEviction,omitempty"`

	// Upgrading is true from when an upgrade of the operator takes the session's pod until the new one works.
	// +optional
	Upgrading bool `json:"upgrading,omitempty"`

	// LastUseTime is when the session last had a turn, a dialog, a writer, a revert or a wake, or was
	// opened. A new pod does not count.
	// +optional
	LastUseTime *metav1.Time `json:"lastUseTime,omitempty"`

	// Expiry says when the session will be archived or deleted.
	// +optional
	Expiry ExpiryStatus `json:"expiry,omitzero"`

	// SuspendTime is when the session was suspended, for as long as it is.
	// +optional
	SuspendTime *metav1.Time `json:"suspendTime,omitempty"`

	// LastHandledWakeAt is the last value of the wake-at annotation for which the bridge was up.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	LastHandledWakeAt string `json:"lastHandledWakeAt,omitempty"`

	// AwakeUntil is how long the last wake keeps the pod, at least.
	// +optional
	AwakeUntil *metav1.Time `json:"awakeUntil,omitempty"`

	// LastHandledOpenAt is the last value of the open-at annotation that the manager acted on.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	LastHandledOpenAt string `json:"lastHandledOpenAt,omitempty"`
}

// BridgeStatus identifies a session's bridge.
type BridgeStatus struct {
	// ID is stored on the volume, and stays the same across pods and conversations.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	ID string `json:"id,omitempty"`

	// Incarnation counts the bridge's starts.
	// +optional
	Incarnation int64 `json:"incarnation,omitempty"`

	// Version is the bridge's release.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Version string `json:"version,omitempty"`
}

// PiStatus describes Pi's process.
type PiStatus struct {
	// Version is Pi's release.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Version string `json:"version,omitempty"`

	// Process counts Pi's starts. While it stays the same, so does the process.
	// +optional
	Process int64 `json:"process,omitempty"`

	// Restarts counts the times that Pi was lost.
	// +optional
	Restarts int64 `json:"restarts,omitempty"`
}

// WriterStatus describes the writer role.
type WriterStatus struct {
	// Generation is the highest fencing number ever seen. Each new pod gets it as a floor, so a
	// restored volume can't let an old writer back in.
	// +optional
	Generation int64 `json:"generation,omitempty"`

	// Client is what the writer calls itself.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Client string `json:"client,omitempty"`

	// Connected says whether the writer is attached now.
	// +optional
	Connected bool `json:"connected,omitempty"`
}

// JournalStatus describes a session's journal.
type JournalStatus struct {
	// First is the oldest cursor that a replay can start after.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	First string `json:"first,omitempty"`

	// Last is the newest record's cursor.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Last string `json:"last,omitempty"`

	// Acknowledged is how far the writer has read.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Acknowledged string `json:"acknowledged,omitempty"`

	// SizeBytes is what the journal takes of the volume.
	// +optional
	SizeBytes int64 `json:"sizeBytes,omitempty"`

	// Repairs counts the torn tails that recovery has cut.
	// +optional
	Repairs int64 `json:"repairs,omitempty"`

	// Drops counts the times that the journal dropped unacknowledged records.
	// +optional
	Drops int64 `json:"drops,omitempty"`
}

// VolumeStatus describes the file system on a session's volume.
type VolumeStatus struct {
	// Capacity is its size.
	// +required
	Capacity resource.Quantity `json:"capacity"`

	// Used is how much of it is taken.
	// +required
	Used resource.Quantity `json:"used"`
}

// BackgroundJob is a process that works on after the tool that started it has returned.
type BackgroundJob struct {
	// PID is its process id in Pi's container.
	// +optional
	PID int64 `json:"pid,omitempty"`

	// Command is the program that it runs.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Command string `json:"command,omitempty"`

	// StartTime is when it began.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`
}

// ConversationStatus describes Pi's native session.
type ConversationStatus struct {
	// ID is Pi's session id.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	ID string `json:"id,omitempty"`

	// File is the session file, as Pi sees it.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	File string `json:"file,omitempty"`

	// Model is provider/id.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Model string `json:"model,omitempty"`

	// ThinkingLevel is the level in use.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	ThinkingLevel string `json:"thinkingLevel,omitempty"`

	// HistoryCursor is the newest entry that is confirmed to be in Pi's history.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	HistoryCursor string `json:"historyCursor,omitempty"`

	// Entries counts the entries of all branches.
	// +optional
	Entries int64 `json:"entries,omitempty"`

	// Messages counts the messages of all branches.
	// +optional
	Messages int64 `json:"messages,omitempty"`

	// ToolCalls counts the tool calls of all branches.
	// +optional
	ToolCalls int64 `json:"toolCalls,omitempty"`

	// BranchPoints counts the entries that have several children.
	// +optional
	BranchPoints int64 `json:"branchPoints,omitempty"`
}

// ActiveTurn is the turn in flight.
type ActiveTurn struct {
	// Number is the turn's number.
	// +required
	Number int64 `json:"number"`

	// Name is that of the PiTurn that started it, if one did.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Name string `json:"name,omitempty"`

	// Origin says who started it.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Origin string `json:"origin,omitempty"`

	// StartTime is when it began.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`
}

// Eviction says why kubelet evicted a pod.
type Eviction struct {
	// Time is when Pi's container ended, or else when the manager saw the eviction.
	// +required
	Time metav1.Time `json:"time"`

	// Message has kubelet's words, and the way out.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`
}

// ForkStatus says what a fork inherited.
type ForkStatus struct {
	// TurnNumber is the last turn that came from the source.
	// +optional
	TurnNumber int64 `json:"turnNumber,omitempty"`

	// Workspace is what the workspace started with.
	// +optional
	Workspace ForkWorkspace `json:"workspace,omitempty"`

	// Inexact says why the files may differ from those of the turn, if they may.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Inexact string `json:"inexact,omitempty"`
}
