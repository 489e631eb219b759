// Package link is the protocol between the bridge and the launcher.
//
// The bridge listens on a unix socket; the launcher dials it, again and again for as long as it lives, and
// opens each connection with Hello. Anything in Pi's container can dial that socket too, so the decoder
// bounds every size before it allocates.
//
// A message is a header and a payload:
//
//	version (1 byte) | kind (1 byte) | payload length (4 bytes)
//
// The payload holds the message's fields in the order of its struct. Integers, times (Unix nanoseconds) and
// durations take 8 bytes, a boolean 1, and a string or a list starts with its 4-byte length, all big-endian.
// Output.Data, Command.Body, Started.Omissions and Background.Jobs run to the end of the payload.
// Started ends after Version if the rest is empty, as it is from a launcher that has outlived an older bridge.
package link

import (
	"io"
	"time"
)

const (
	// Window is the most output that the launcher holds or has in flight unconfirmed. Beyond it, Pi waits.
	Window = 1 << 20
	// MaxLeftOver is how far the output that an ended process left in its pipe may pass the Window, so that
	// Exited waits for no Confirm. It is the most that a pipe can be grown to hold without privileges, and
	// ends the draining of one that something out of the launcher's reach keeps filling.
	MaxLeftOver = 1 << 20
	// MaxOutput bounds Output.Data.
	MaxOutput = 256 << 10
	// MaxCommand bounds Command.Size: a 64 MiB command, with room for a rewritten id and the line feed.
	MaxCommand = 64<<20 + 64<<10
	// MaxDetail bounds Exited.Detail and Fetched.Failure.
	MaxDetail = 8 << 10
	// MaxName bounds the short strings: ids, versions, stages, steps, signals, reasons and a job's command.
	MaxName = 256
	// MaxStart bounds an encoded Start, at about what an operating system accepts for a new process.
	MaxStart = 2 << 20
	// MaxOmissions bounds Started.Omissions, and MaxOmission the message of each.
	MaxOmissions, MaxOmission = 8, 768
	// MaxJobs bounds Background.Jobs.
	MaxJobs = 32
)

// The stages at which a process can end.
const (
	// StagePi is the exit of Pi itself. At every other stage Pi never ran.
	StagePi = "Pi"
	// StageSpawn means that Pi could not be executed, or was stopped just before.
	StageSpawn = "Spawn"
	// StageVersion means that Pi is older than Start.MinVersion.
	StageVersion = "Version"
	// StageConfig means that the configuration could not be copied into Pi's agent directory.
	StageConfig = "Config"
	// StageWorkspace means that the repository could not be cloned.
	StageWorkspace = "Workspace"
	// StageWorkspaceMismatch means that the workspace holds another repository or ref than the one asked for.
	StageWorkspaceMismatch = "WorkspaceMismatch"
	// StageSetup means that a setup step failed.
	StageSetup = "Setup"
)

// The reasons of an Omission.
const (
	// ReasonSubmodulesMissing means that some of the repository's submodules could not be cloned.
	ReasonSubmodulesMissing = "SubmodulesMissing"
	// ReasonLFSFilesMissing means that some files are Git LFS pointers, and not their content.
	ReasonLFSFilesMissing = "LFSFilesMissing"
	// ReasonForkCommitMissing means that a fork's repository could not be moved to the commit of its turn.
	ReasonForkCommitMissing = "ForkCommitMissing"
	// ReasonProjectNotTrusted means that Pi skips the workspace's own settings, extensions and skills.
	ReasonProjectNotTrusted = "ProjectNotTrusted"
	// ReasonPackagesMissing means that Pi skips packages that its settings list.
	ReasonPackagesMissing = "PackagesMissing"
	// ReasonModelsInvalid means that a models.json on the volume was set aside, since Pi could not read it.
	ReasonModelsInvalid = "ModelsInvalid"
)

// Message is one of this package's message types, passed by value.
type Message interface {
	kind() kind
	encode(*encoder)
}

// Hello opens each connection. The launcher then sends nothing until Resume.
type Hello struct {
	// LauncherID is random for each run of a launcher.
	LauncherID string
	// Process is the latest process that the launcher took a Start for, or 0.
	Process uint64
	// Written is the highest command number taken whole for that process.
	Written uint64
	// Terminating tells that the launcher has been asked to shut down.
	Terminating bool
}

// Preparing tells that a clone or a setup step began.
type Preparing struct {
	Process uint64
	Step    string
}

// Started tells that Pi itself was spawned.
type Started struct {
	Process uint64
	PID     int
	// Version is empty if it could not be read.
	Version string
	// ModelFlags and ThinkingFlags stand for what Pi's arguments say of the model and of the thinking level.
	ModelFlags, ThinkingFlags string
	// Omissions is what this Pi runs without.
	Omissions []Omission
}

// Omission is something that the user would expect Pi to have, and that it lacks.
type Omission struct {
	// Reason is one of the Reason constants.
	Reason string
	// Message names what is missing, and the way out.
	Message string
}

// Background lists the work that goes on outside Pi's turns. It replaces the list before it, which is empty when
// a process starts and once it has exited. It is sent when the list changes, and after Resume. A job that a turn
// leaves behind is listed ahead of the output that ends the turn.
type Background struct {
	Process uint64
	// Jobs has the oldest first. Helpers that only wait, and the tools of the active turn, are not among them.
	Jobs []Job
}

// Job is a process that works in the background, together with its descendants.
type Job struct {
	PID int
	// Command is the start of its command line, with control characters spelled out.
	Command string
	// Since is when the launcher first saw it.
	Since time.Time
}

// Output is a piece of Pi's stdout, cut with no regard for lines.
type Output struct {
	Process uint64
	Offset  int64
	// Time is when the launcher read it.
	Time time.Time
	Data []byte
}

// Join adds next's data to a received Output, if next follows on and both fit in MaxOutput. It reports
// whether it did.
func (m *Output) Join(next Output) bool {
	follows := next.Process == m.Process && next.Offset == m.Offset+int64(len(m.Data))
	if !follows || len(m.Data)+len(next.Data) > MaxOutput {
		return false
	}
	m.Data = append(m.Data, next.Data...)
	return true
}

// Exited is the last message about a process. It follows all of its output and the death of its descendants.
type Exited struct {
	Process uint64
	// Offset is the length of all output.
	Offset int64
	Time   time.Time
	// Stage is one of the Stage constants.
	Stage string
	// Step names the part of the preparation that failed.
	Step string
	// Code is the exit status, or -1 if there is none.
	Code int
	// Signal is the name of the fatal signal, such as SIGKILL.
	Signal      string
	OutOfMemory bool
	// Written is the highest command number of which any byte reached Pi's stdin.
	Written uint64
	// Detail is the end of stderr, or the error.
	Detail string
}

// Terminating tells that the launcher got SIGTERM and waits for Quit.
type Terminating struct{}

// Resume answers Hello. If Process is the launcher's current one, the launcher repeats the latest Preparing
// or Started, the latest Background, the output from Offset (or from the oldest byte that it still has, if that
// is later) and, if the process has ended, Exited. Otherwise it repeats nothing. Resume confirms the output
// before Offset.
type Resume struct {
	Process uint64
	Offset  int64
}

// Confirm tells that the output before Offset is synced and may be forgotten.
type Confirm struct {
	Process uint64
	Offset  int64
}

// Start asks for preparation and then a new Pi. It is ignored unless Process is higher than the current one
// and the current one has exited.
type Start struct {
	Process uint64
	// Args are appended to the launcher's base command.
	Args []string
	// Env is added to the launcher's environment, as NAME=value.
	Env []string
	// MinVersion is the oldest Pi that may start, such as 1.3.0. Empty allows any.
	MinVersion string
}

// Command is one line for Pi's stdin, its line feed included. The launcher writes it only once it has arrived
// whole, in order, and only if Number is higher than any before it for that process.
type Command struct {
	Process uint64
	Number  uint64
	Size    int64
	// Body yields Size bytes. In a received Command it is valid until the next Receive.
	Body io.Reader
}

// Stop ends a process or its preparation: SIGTERM now and SIGKILL after Grace, descendants included. A
// repeat can only bring the deadline forward.
type Stop struct {
	Process uint64
	Grace   time.Duration
}

// Quit asks the launcher to stop whatever runs and exit with status 0.
type Quit struct{}

// Fetch asks for the branches and tags of the workspace's clone to be brought up to date. The bridge sends no other
// on the connection until it has the answer.
type Fetch struct{}

// Fetched answers Fetch.
type Fetched struct {
	// Current tells that a new clone would be at the same commit.
	Current bool
	// Failure says why that is not known.
	Failure string
}
