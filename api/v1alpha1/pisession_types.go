package v1alpha1

import (
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PiSession is one Pi process, with a volume for its work and a bridge that journals what it says,
// so that a turn goes on when the daemon that started it is gone.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=pis,categories=pi
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Attached",type=string,JSONPath=`.status.conditions[?(@.type=="Attached")].status`
// +kubebuilder:printcolumn:name="Writer",type=string,JSONPath=`.status.writer.client`
// +kubebuilder:printcolumn:name="Turns",type=integer,JSONPath=`.status.lastTurnNumber`
// +kubebuilder:printcolumn:name="Model",type=string,JSONPath=`.status.conversation.model`
// +kubebuilder:printcolumn:name="Tokens",type=integer,JSONPath=`.status.spend.tokens`
// +kubebuilder:printcolumn:name="Cost",type=string,JSONPath=`.status.spend.cost`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Template",type=string,JSONPath=`.status.template.name`,priority=1
// +kubebuilder:printcolumn:name="Generation",type=integer,JSONPath=`.status.writer.generation`,priority=1
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 54",message="metadata.name may have at most 54 characters, since the session's Service and Secrets are named after it"
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z][-a-z0-9]*$')",message="metadata.name must start with a letter and have no dot, since it names the session's Service"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.forkFrom) || self.spec.forkFrom.sessionRef.name != self.metadata.name",message="spec.forkFrom must name another session"
type PiSession struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec is the session that you want. An empty one is valid.
	// +kubebuilder:default={}
	// +optional
	Spec PiSessionSpec `json:"spec,omitzero"`

	// Status is what the manager last saw.
	// +kubebuilder:default={observedGeneration: 0}
	// +optional
	Status PiSessionStatus `json:"status,omitzero"`
}

// PiSessionList is a list of PiSessions.
//
// +kubebuilder:object:root=true
type PiSessionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []PiSession `json:"items"`
}

// SessionState says whether a session takes turns.
// +kubebuilder:validation:Enum=Open;Closed;Archived
type SessionState string

// The states of a session, from the least strict to the strictest.
const (
	SessionOpen     SessionState = "Open"
	SessionClosed   SessionState = "Closed"
	SessionArchived SessionState = "Archived"
)

// PiSessionSpec describes a session. A change that needs a new pod waits until no turn is active.
//
// +kubebuilder:validation:XValidation:rule="has(self.forkFrom) == has(oldSelf.forkFrom)",message="forkFrom is immutable; create another session instead"
// +kubebuilder:validation:XValidation:rule="!has(self.forkFrom) || !has(self.forkFrom.workspace) || self.forkFrom.workspace != 'Copy' || !(has(self.workspace.git) || has(self.workspace.claimName))",message="forkFrom.workspace: Copy fills the workspace, so workspace.git and workspace.claimName must be unset"
// +kubebuilder:validation:XValidation:rule="!has(self.forkFrom) || !has(self.forkFrom.workspace) || self.forkFrom.workspace != 'Turn' || !has(self.workspace) || !has(self.workspace.claimName)",message="forkFrom.workspace: Turn fills the workspace, so workspace.claimName must be unset"
type PiSessionSpec struct {
	// State is Open, Closed or Archived. Closing aborts the active turn, stops Pi and removes the
	// pod; the data stays. Archiving also seals the data, for good.
	// +kubebuilder:default=Open
	// +kubebuilder:validation:XValidation:rule="oldSelf != 'Archived' || self == 'Archived'",message="an archived session stays archived; fork it to carry on"
	// +optional
	State SessionState `json:"state,omitempty"`

	// TemplateRef names the PiTemplate that lies under this spec. Unset, a new session gets the one
	// named default, if its namespace has that.
	// +optional
	TemplateRef *TemplateReference `json:"templateRef,omitempty"`

	// Pi says how Pi is run.
	// +optional
	Pi PiSpec `json:"pi,omitzero"`

	// Workspace is the folder that Pi works in.
	// +kubebuilder:default={}
	// +optional
	Workspace WorkspaceSpec `json:"workspace,omitzero"`

	// Services run beside Pi, and are ready before it starts.
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=name
	// +optional
	Services []Service `json:"services,omitempty"`

	// Storage is the volume that holds the journal, the conversations and the workspace.
	// +kubebuilder:validation:XValidation:rule="has(self.storageClassName) == has(oldSelf.storageClassName) && (!has(self.storageClassName) || self.storageClassName == oldSelf.storageClassName)",message="storageClassName is immutable"
	// +kubebuilder:validation:XValidation:rule="has(self.accessMode) == has(oldSelf.accessMode) && (!has(self.accessMode) || self.accessMode == oldSelf.accessMode)",message="accessMode is immutable"
	// +kubebuilder:validation:XValidation:rule="!has(self.size) || !has(oldSelf.size) || quantity(string(self.size)).compareTo(quantity(string(oldSelf.size))) >= 0",message="a volume can't shrink",fieldPath=".size"
	// +kubebuilder:default={}
	// +optional
	Storage StorageSpec `json:"storage,omitzero"`

	// Journal bounds the record of Pi's output. A change needs no new pod.
	// +kubebuilder:default={}
	// +optional
	Journal JournalSpec `json:"journal,omitzero"`

	// Access says who can reach the bridge. A change needs no new pod.
	// +optional
	Access AccessSpec `json:"access,omitzero"`

	// Network says what Pi and its tools can connect to. A change needs no new pod.
	// +optional
	Network NetworkSpec `json:"network,omitzero"`

	// Budget bounds the spend on the model. A change needs no new pod, except that the first
	// budget of a session may add the keys container.
	// +optional
	Budget Budget `json:"budget,omitzero"`

	// IdleTimeout removes the pod after this long with no turn, dialog or attached writer. A PiTurn
	// or the pi-operator.dev/wake-at annotation brings it back. Unset, the session never suspends.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, in units of h, m, s or ms, such as 30m or 1h30m"
	// +optional
	IdleTimeout *metav1.Duration `json:"idleTimeout,omitempty"`

	// Expiry archives or deletes the session once nobody uses it, and deletes its finished PiTurns.
	// +optional
	Expiry Expiry `json:"expiry,omitzero"`

	// TurnTimeout aborts any turn that runs for longer, whoever started it. Unset, there is no limit.
	// More than 100 years counts as 100 years.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, in units of h, m, s or ms, such as 30m or 1h30m"
	// +optional
	TurnTimeout *metav1.Duration `json:"turnTimeout,omitempty"`

	// TurnHistoryLimit is how many PiTurns are kept that mirror turns started by daemons and
	// extensions; 0 mirrors none, and the default is 100. It does not count PiTurns that you create.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +optional
	TurnHistoryLimit *int32 `json:"turnHistoryLimit,omitempty"`

	// ForkFrom starts the session with another session's history. It is immutable.
	// +optional
	ForkFrom *ForkSource `json:"forkFrom,omitempty"`

	// Pod adjusts the session's pod.
	// +optional
	Pod PodSpec `json:"pod,omitzero"`
}

// WorkspaceSpec describes Pi's working directory. By default it is an empty folder on the session's volume.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.git) && has(self.claimName))",message="set git or claimName, not both"
// +kubebuilder:validation:XValidation:rule="!has(self.workingDir) || has(self.claimName)",message="workingDir is a folder of a claim, so claimName must be set"
// +kubebuilder:validation:XValidation:rule="has(self.workingDir) == has(oldSelf.workingDir) && (!has(self.workingDir) || self.workingDir == oldSelf.workingDir)",message="workingDir is immutable, since the session's conversations record it"
type WorkspaceSpec struct {
	// Path is where Pi's container sees the workspace. Conversations record it, so it is immutable.
	// +kubebuilder:default="/workspace"
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches('^(/[^/:[:cntrl:]]+)+$') && !self.matches('/[.][.]?(/|$)')",message="must be an absolute path below /, with no trailing slash, colon, '.' or '..'"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^/(data|run/pi-operator|proc|sys|dev)(/|$)') && !(self in ['/run', '/tmp'])",message="must not be /run or /tmp, or lie in /data, /run/pi-operator, /proc, /sys or /dev"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable, since the session's conversations record it"
	// +optional
	Path string `json:"path,omitempty"`

	// Git is cloned into the workspace before Pi first starts. It is never fetched or reset afterwards.
	// +optional
	Git *GitSource `json:"git,omitempty"`

	// ClaimName is an existing PersistentVolumeClaim to use as the workspace.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	ClaimName string `json:"claimName,omitempty"`

	// WorkingDir is the folder of the claim, relative to Path, in which Pi and the setup steps start,
	// such as a git worktree. Conversations record it, so it is immutable.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^[^/[:cntrl:]]+(/[^/[:cntrl:]]+)*$') && !self.matches('(^|/)[.][.]?(/|$)')",message="must be a relative path with no trailing slash, '.' or '..'"
	// +optional
	WorkingDir string `json:"workingDir,omitempty"`

	// Trusted lets Pi load the workspace's own settings, skills, extensions and MCP servers, as its
	// --approve does. They run with all that Pi has.
	// +optional
	Trusted bool `json:"trusted,omitempty"`

	// Snapshots keep the files of each turn, for diffs, reverts and forks.
	// +optional
	Snapshots SnapshotSpec `json:"snapshots,omitzero"`
}

// GitSource is a repository to clone.
//
// +kubebuilder:validation:XValidation:rule="!has(self.push) || size(self.push) == 0 || has(self.secretName)",message="push says what the credential may be used for, so secretName must be set"
type GitSource struct {
	// URL of the repository, in any form that git takes.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^[^-[:space:]][^[:space:]]*$')",message="must not start with '-' or hold white space"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[a-z+]+://[^/@]*:[^/@]*@')",message="must not hold a password; put it in the Secret that secretName names"
	// +required
	URL string `json:"url"`

	// Ref is a branch, tag or commit. Unset, it is the repository's default branch.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^[^-\s]\S*$`
	// +optional
	Ref string `json:"ref,omitempty"`

	// SecretName is a Secret with the keys username and password, or ssh-privatekey and
	// known_hosts. Tools can fetch with it, and can't read it.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	SecretName string `json:"secretName,omitempty"`

	// Push lists the branches that tools may push to, by name or by a pattern such as pi/*. Unset,
	// they may push to none.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=256
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^[^-/[:space:][:cntrl:]~^:?][^[:space:][:cntrl:]~^:?]*$') && !self.startsWith('refs/')",message="must be a branch's name without refs/heads/, or a pattern such as pi/*"
	// +listType=atomic
	// +optional
	Push []string `json:"push,omitempty"`
}

// Retention says what becomes of the volume when its session is deleted.
// +kubebuilder:validation:Enum=Retain;Delete
type Retention string

// The retention policies.
const (
	RetentionRetain Retention = "Retain"
	RetentionDelete Retention = "Delete"
)

// StorageSpec describes the session's PersistentVolumeClaim.
type StorageSpec struct {
	// Size of the volume. It can grow where the storage class allows, and never shrinks. The
	// default comes from the operator's settings, and is 10Gi unless they say otherwise. More than
	// 4Pi counts as 4Pi.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 16777216 : quantity(self).compareTo(quantity('16Mi')) >= 0",message="must be at least 16Mi"
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`

	// StorageClassName is immutable. Unset, it is the operator's default or else the cluster's.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	StorageClassName *string `json:"storageClassName,omitempty"`

	// AccessMode is immutable. Unset, it is the operator's default or else ReadWriteOnce, the one mode
	// to which every version of Kubernetes applies fsGroup under a CSI driver's default policy.
	// +kubebuilder:validation:Enum=ReadWriteOnce;ReadWriteOncePod;ReadWriteMany
	// +optional
	AccessMode string `json:"accessMode,omitempty"`

	// Retention is Retain, which keeps the volume for a later session of the same name, or Delete.
	// The default is Retain.
	// +optional
	Retention Retention `json:"retention,omitempty"`
}

// WhenFull says what a journal does when it has no room.
// +kubebuilder:validation:Enum=Pause;DropOldest
type WhenFull string

// The policies of a full journal.
const (
	WhenFullPause      WhenFull = "Pause"
	WhenFullDropOldest WhenFull = "DropOldest"
)

// JournalSpec bounds the journal.
type JournalSpec struct {
	// MaxSize is the most that the journal may take of the volume. Unset, it is 1Gi or half the
	// volume, whichever is less.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1048576 : quantity(self).compareTo(quantity('1Mi')) >= 0",message="must be at least 1Mi"
	// +optional
	MaxSize *resource.Quantity `json:"maxSize,omitempty"`

	// WhenFull applies once the journal holds nothing but records that the writer has yet to
	// acknowledge. Pause makes Pi wait, unless the writer is gone; DropOldest drops them and reports the gap.
	// The default is Pause.
	// +optional
	WhenFull WhenFull `json:"whenFull,omitempty"`
}

// AccessSpec says who can reach the bridge, by which way, and with which certificate.
type AccessSpec struct {
	// Service says whether the session has a Kubernetes Service. Without one, daemons connect through
	// the gateway. The default is the chart's session.access.service, which is true.
	// +optional
	Service *bool `json:"service,omitempty"`

	// From adds peers to the session's NetworkPolicy, which admits the manager and those pods of
	// the namespace that belong to no session.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	From []networkingv1.NetworkPolicyPeer `json:"from,omitempty"`

	// TLSSecretName is a Secret with tls.crt, tls.key and, optionally, ca.crt, which the bridge
	// serves in place of the certificate that the manager issues. It must be valid for NAME.NAMESPACE.svc.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	TLSSecretName string `json:"tlsSecretName,omitempty"`
}

// ForkWorkspace says what a fork's workspace starts with.
// +kubebuilder:validation:Enum=Turn;Fresh;Copy
type ForkWorkspace string

// The ways to start a fork's workspace.
const (
	ForkWorkspaceTurn  ForkWorkspace = "Turn"
	ForkWorkspaceFresh ForkWorkspace = "Fresh"
	ForkWorkspaceCopy  ForkWorkspace = "Copy"
)

// ForkSource is a point in another session's history.
//
// +kubebuilder:validation:XValidation:rule="self.sessionRef == oldSelf.sessionRef && (has(self.turnNumber) ? self.turnNumber : 0) == (has(oldSelf.turnNumber) ? oldSelf.turnNumber : 0) && (has(self.workspace) ? has(oldSelf.workspace) && self.workspace == oldSelf.workspace : !has(oldSelf.workspace) || oldSelf.workspace == 'Fresh')",message="forkFrom is immutable; create another session instead"
type ForkSource struct {
	// SessionRef is the source. It may be running, suspended, closed or archived, and is not changed.
	// +required
	SessionRef SessionReference `json:"sessionRef"`

	// TurnNumber is the last turn that the fork inherits. Unset, it is the turn that the source's
	// conversation continues from at the time of the copy.
	// +kubebuilder:validation:Minimum=1
	// +optional
	TurnNumber *int64 `json:"turnNumber,omitempty"`

	// Workspace is Turn, for the files as they were after that turn; Copy, for all of the source's
	// files as they are now; or Fresh, which follows spec.workspace. Unset, it is Turn, unless the turn
	// ran without snapshots, or spec.workspace names a claim or another repository than the source's.
	// +optional
	Workspace ForkWorkspace `json:"workspace,omitempty"`
}
