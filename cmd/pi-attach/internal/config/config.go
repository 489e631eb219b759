// Package config reads pi-attach's configuration file.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

// ChatVariables are those by which daemons tell one chat's Pi who it is. They are always forwarded.
var ChatVariables = []string{"T3_MCP_URL", "T3_MCP_BEARER_TOKEN", "PASEO_AGENT_ID", "PASEO_AGENT_CWD"}

// Config is the file's content, with defaults. docs/pi-attach.md describes each field.
type Config struct {
	Pi                string          `json:"pi"`
	IdleTimeout       metav1.Duration `json:"idleTimeout"`
	UnattendedTimeout metav1.Duration `json:"unattendedTimeout"`
	StartTimeout      metav1.Duration `json:"startTimeout"`
	ReplayDelay       metav1.Duration `json:"replayDelay"`
	JournalRetention  metav1.Duration `json:"journalRetention"`
	AbortOnClose      bool            `json:"abortOnClose"`
	NudgeAfterReplay  bool            `json:"nudgeAfterReplay"`
	ForwardEnv        []string        `json:"forwardEnv"`
	ApprovalEnv       []string        `json:"approvalEnv"`
	// Cluster is nil for the local back end.
	Cluster *Cluster `json:"cluster"`

	// Path is the file that was read; empty if there is none.
	Path string `json:"-"`
	// StateDir holds what pi-attach remembers.
	StateDir string `json:"-"`
}

// Cluster says where sessions are created, and what they look like.
type Cluster struct {
	Kubeconfig  string            `json:"kubeconfig"`
	Context     string            `json:"context"`
	Namespace   string            `json:"namespace"`
	Template    Template          `json:"template"`
	RewriteURLs map[string]string `json:"rewriteURLs"`
	// NoTunnel keeps the pod from calling the daemon's MCP servers on loopback.
	NoTunnel bool `json:"noTunnel"`
	// NoSpare has each new chat wait for a pod of its own.
	NoSpare bool `json:"noSpare"`
	// SkipPackages are sources in the user's settings that are not uploaded.
	SkipPackages []string `json:"skipPackages"`
	// ApplyChanges has the daemon's folder follow a git workspace.
	ApplyChanges bool `json:"applyChanges"`
}

// Template is what each new PiSession is made from.
type Template struct {
	Metadata Metadata               `json:"metadata"`
	Spec     v1alpha1.PiSessionSpec `json:"spec"`
}

// Metadata is added to each new PiSession.
type Metadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// Load reads $PI_ATTACH_CONFIG, or else the file under HOME if there is one. It does not follow
// XDG_CONFIG_HOME: some daemons drop that variable, and would then run on another back end than the rest.
func Load() (*Config, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	named := os.Getenv("PI_ATTACH_CONFIG")
	path := cmp.Or(named, filepath.Join(home, ".config", "pi-attach", "config.yaml"))
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && named == "" {
		path, err = "", nil
	}
	if err != nil {
		return nil, err
	}
	c, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		state = filepath.Join(home, ".local", "state")
	}
	c.Path, c.StateDir = path, filepath.Join(state, "pi-attach")
	if strings.Contains(c.Pi, "/") {
		c.Pi = c.locate(c.Pi)
	}
	if c.Cluster != nil && c.Cluster.Kubeconfig != "" {
		c.Cluster.Kubeconfig = c.locate(c.Cluster.Kubeconfig)
	}
	// Paseo 0.5 never ends a run that it did not start. Other daemons might show the nudge as a message.
	c.NudgeAfterReplay = c.NudgeAfterReplay || os.Getenv("PASEO_AGENT_ID") != ""
	c.Pi = cmp.Or(ExpandPath(os.Getenv("PI_ATTACH_PI")), c.Pi)
	return c, nil
}

// locate takes a relative path from the file's folder, as a kubeconfig does. The working directory is
// whichever project the daemon has opened.
func (c *Config) locate(path string) string {
	path = ExpandPath(path)
	if filepath.IsAbs(path) {
		return path
	}
	dir, _ := filepath.Abs(filepath.Dir(c.Path)) // The file was just read from there.
	return filepath.Join(dir, path)
}

func parse(data []byte) (*Config, error) {
	c := &Config{
		IdleTimeout:       metav1.Duration{Duration: 10 * time.Minute},
		UnattendedTimeout: metav1.Duration{Duration: time.Hour},
		// Daemons give up on a command after 30 seconds.
		StartTimeout:     metav1.Duration{Duration: 25 * time.Second},
		ReplayDelay:      metav1.Duration{Duration: 2 * time.Second},
		JournalRetention: metav1.Duration{Duration: 30 * 24 * time.Hour},
	}
	if err := cmp.Or(checkDurations(data), yaml.UnmarshalStrict(data, c)); err != nil {
		return nil, err
	}
	// T3 Code's extension allows every tool when its mode is absent.
	c.ApprovalEnv = append(c.ApprovalEnv, "T3_PI_RUNTIME_MODE")
	c.ForwardEnv = append(c.ForwardEnv, ChatVariables...)
	c.ForwardEnv = append(c.ForwardEnv, c.ApprovalEnv...)
	if c.Cluster == nil {
		return c, nil
	}
	if c.Cluster.Namespace == "" {
		return nil, errors.New("cluster.namespace is missing; it has no default, so that a change of kubectl's namespace hides no conversation")
	}
	// YAML takes a bare off for false.
	if pi := &c.Cluster.Template.Spec.Pi; pi.Thinking == "false" {
		pi.Thinking = "off"
	}
	return c, nil
}

// checkDurations names the field, which the decoder's own error does not.
func checkDurations(data []byte) error {
	var fields map[string]any
	_ = yaml.Unmarshal(data, &fields) // The decoder says what is wrong with the file as a whole.
	for _, name := range []string{"idleTimeout", "unattendedTimeout", "startTimeout", "replayDelay", "journalRetention"} {
		if value, given := fields[name]; given {
			if duration, err := time.ParseDuration(fmt.Sprint(value)); err != nil || duration < time.Millisecond {
				return fmt.Errorf("%s must be at least 1ms, with a unit up to hours, as in 30s, 10m or 720h; it is %v", name, value)
			}
		}
	}
	return nil
}

// ExpandPath replaces a leading ~ and takes a file URL, as Pi does.
func ExpandPath(path string) string {
	if file, err := url.Parse(path); err == nil && strings.HasPrefix(path, "file://") {
		return file.Path
	}
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	return path
}
