// Package config reads pi-attach's configuration file.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
)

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
	c.Path, c.StateDir, c.Pi = path, filepath.Join(state, "pi-attach"), ExpandHome(cmp.Or(os.Getenv("PI_ATTACH_PI"), c.Pi))
	return c, nil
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
	if err := yaml.UnmarshalStrict(data, c); err != nil {
		return nil, err
	}
	for name, value := range map[string]metav1.Duration{
		"idleTimeout": c.IdleTimeout, "unattendedTimeout": c.UnattendedTimeout, "startTimeout": c.StartTimeout,
		"replayDelay": c.ReplayDelay, "journalRetention": c.JournalRetention,
	} {
		if value.Duration < time.Millisecond {
			return nil, fmt.Errorf("%s must be at least 1ms, not %s", name, value.Duration)
		}
	}
	// T3 Code's extension allows every tool when its mode is absent.
	c.ApprovalEnv = append(c.ApprovalEnv, "T3_PI_RUNTIME_MODE")
	c.ForwardEnv = append(c.ForwardEnv, "T3_MCP_URL", "T3_MCP_BEARER_TOKEN", "PASEO_AGENT_ID", "PASEO_AGENT_CWD")
	c.ForwardEnv = append(c.ForwardEnv, c.ApprovalEnv...)
	if c.Cluster != nil && c.Cluster.Namespace == "" {
		return nil, errors.New("cluster.namespace is missing")
	}
	return c, nil
}

// ExpandHome replaces a leading ~, as Pi does.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	return path
}
