// Package protocol defines version 1 of the attach protocol and of the bridge's HTTP routes.
// docs/protocol.md describes the same in prose.
//
// Later releases add fields, events, reasons and error codes, and remove none. Ignore what you do
// not know.
package protocol

import "time"

// Port is where a bridge in Kubernetes listens.
const Port = 7420

// The keys of a session's NAME-writer and NAME-observer Secrets.
const (
	SecretKeyURL   = "url"
	SecretKeyToken = "token"
	SecretKeyCA    = "ca.crt"
)

// SocketName is the unix socket of `pi-bridge run`, inside its --dir.
const SocketName = "attach.sock"

// MinPiVersion is the oldest Pi that a bridge starts.
const MinPiVersion = "1.3.0"

type (
	// Cursor names a place in one bridge's journal: just after a record, or before the first.
	// It is opaque; compare records by Seq.
	Cursor string
	// EntryID is an id in Pi's session tree.
	EntryID string
	// DialogID is the id of an extension_ui_request frame that waits for an answer.
	DialogID string
	// Key makes an operation safe to send again. The sender picks it, unique within the session.
	Key string
	// Generation is the writer's fencing number. It is 0 until a writer has attached.
	Generation int64
	// TurnNumber counts a session's turns from 1.
	TurnNumber int64
)

// Role is what a connection may do.
type Role string

// The roles.
const (
	RoleWriter   Role = "writer"
	RoleObserver Role = "observer"
)

// CapabilityBatch lets the bridge put several messages, LF-separated, in one WebSocket message.
const CapabilityBatch = "batch"

// Limits of the protocol. Each has a named refusal.
const (
	// MaxFrameBytes bounds one frame of Pi's and one command.
	MaxFrameBytes = 64 << 20
	// MaxMessageBytes bounds a WebSocket message: a frame in base64, and its envelope.
	MaxMessageBytes = MaxFrameBytes/3*4 + 1<<20
	// MaxHelloBytes bounds the first message, which is read before the token is known.
	MaxHelloBytes = 16 << 10
	// MaxDepth bounds the nesting of a client's message.
	MaxDepth = 256
	// MaxNameBytes bounds a key, a request id, a client's name and instance, and a turn's name.
	MaxNameBytes = 256
	// MaxGeneration is the highest generation; JavaScript holds it exactly.
	MaxGeneration Generation = 1<<53 - 1
	// MaxConnections bounds each kind of reader: observers, watchers of the state, and other reads. The
	// writer and the manager are not counted.
	MaxConnections = 256
	// MaxUnresolvedCommands bounds commands that wait for Pi's response or in its queue.
	MaxUnresolvedCommands = 256
	// MaxOpenDialogs bounds dialogs; the bridge cancels further ones.
	MaxOpenDialogs = 32
	// MaxJobs bounds State.Background.
	MaxJobs = 32
	// RememberedKeys is how many of the newest keys, at least, keep their fate.
	RememberedKeys = 1024
	// MaxLaunchBytes bounds the files, arguments and environment of a Launch together.
	MaxLaunchBytes = 16 << 20
	// MaxLaunchFiles bounds the files of a Launch.
	MaxLaunchFiles = 4096
	// MaxReplyBytes bounds Turn.Reply.
	MaxReplyBytes = 16 << 10
	// MaxPageSize bounds the items of one page of a read.
	MaxPageSize = 1000
	// MaxTimeout is the longest timeout that a bridge takes. It keeps a deadline within what a time can hold.
	MaxTimeout = 100 * 365 * 24 * time.Hour
	// HelloTimeout is how long a connection may wait before its hello.
	HelloTimeout = 10 * time.Second
	// PingInterval is how often the bridge pings a connection, and the longest silence in an HTTP
	// stream.
	PingInterval = 15 * time.Second
)

// Limits tells a client the bridge's limits.
type Limits struct {
	MaxFrameBytes         int64 `json:"maxFrameBytes"`
	MaxMessageBytes       int64 `json:"maxMessageBytes"`
	MaxDepth              int   `json:"maxDepth"`
	MaxNameBytes          int   `json:"maxNameBytes"`
	MaxConnections        int   `json:"maxConnections"`
	MaxUnresolvedCommands int   `json:"maxUnresolvedCommands"`
	MaxLaunchBytes        int64 `json:"maxLaunchBytes"`
	RememberedKeys        int   `json:"rememberedKeys"`
	PingIntervalMillis    int64 `json:"pingIntervalMs"`
}
