// Package podspec is the contract between the manager's pod and pi-bridge. It does not import Kubernetes.
package podspec

import "time"

// EnvPrepare names the variable of Pi's container that holds an encoded Prepare. Pi does not inherit it.
const EnvPrepare = "PI_OPERATOR_PREPARE"

// MaxPrepare bounds an encoded Prepare. Linux starts no process with a variable of more than 128 KiB.
const MaxPrepare = 127 << 10

// Prepare is what the launcher does before each start of Pi: copy the configuration, clone, run the setup.
type Prepare struct {
	// AgentDir is Pi's writable agent directory, which the launcher gives to Pi as PI_CODING_AGENT_DIR. The
	// launcher keeps its notes on what it has done there too, so ConfigDirs, Git and Setup all need it.
	AgentDir string `json:"agentDir,omitempty"`
	// ConfigDirs are mounted ConfigMaps and Secrets, whose files are copied into AgentDir. Later ones win.
	ConfigDirs []string `json:"configDirs,omitempty"`
	// Git is cloned on the first start.
	Git *Git `json:"git,omitempty"`
	// OwnWorkspace tells that no other pod can write the workspace, so that a lock in it has no holder elsewhere.
	OwnWorkspace bool `json:"ownWorkspace,omitempty"`
	// Setup runs in order, in the launcher's working directory, which is also Pi's.
	Setup []Step `json:"setup,omitempty"`
}

// Git is a repository to clone into the workspace.
type Git struct {
	// URL is anything that git clones from.
	URL string `json:"url"`
	// Ref is a branch, a tag or a commit. Empty means the remote's default branch.
	Ref string `json:"ref,omitempty"`
	// KeysURL is where the keys container listens, if that holds the repository's credential. Git then reaches the
	// repository's host by way of it.
	KeysURL string `json:"keysURL,omitempty"`
	// Dir is the absolute path where the files go. Empty means the launcher's working directory.
	Dir string `json:"dir,omitempty"`
}

// When tells at which starts a Step runs.
type When string

const (
	// Always runs a step before every start of Pi. An empty When means the same.
	Always When = "Always"
	// OnChange runs a step until it has succeeded once, and again when its command changes.
	OnChange When = "OnChange"
)

// Step is a command that must succeed before Pi starts.
type Step struct {
	// Name is unique among the steps.
	Name string `json:"name"`
	// Command is a program and its arguments. No shell reads it.
	Command []string `json:"command"`
	// When tells at which starts the step runs.
	When When `json:"when,omitempty"`
	// Timeout fails a step that takes longer. Zero means no limit.
	Timeout time.Duration `json:"timeout,omitempty"`
}

// Encode returns the value for EnvPrepare.
func (p Prepare) Encode() string { return encode(p) }

// Decode reads what Encode wrote. An empty text means that there is nothing to prepare.
func Decode(text string) (Prepare, error) { return decode[Prepare](EnvPrepare, text) }
