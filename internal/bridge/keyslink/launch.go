package keyslink

import (
	"os"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/internal/bridge/keys/control"
	"github.com/pi-operator/pi-operator/internal/bridge/launchspec"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const (
	// filePrefix keeps a launch's file from being taken for one of Pi's agent directory.
	filePrefix = "launch file "
	maxExposed = 32
)

// HoldKeys hands keys the credentials in a launch, and returns the launch as Pi gets it.
func (l *Link) HoldKeys(launch launchspec.Spec) (launchspec.Spec, error) {
	if l == nil {
		return launch, nil
	}
	config, err := l.config()
	if err != nil {
		return launchspec.Spec{}, err
	}
	split, err := config.SplitLaunch(launch.Env, launch.Args)
	if err != nil {
		return launchspec.Spec{}, err
	}
	if err := l.dir.SetLaunch(control.Launch{Env: launch.Env, Args: launch.Args}); err != nil {
		return launchspec.Spec{}, err
	}
	launch.Env, launch.Args = split.Env, split.Args
	return launch, nil
}

// Exposed names the places in a launch where a tool can read a credential.
func (l *Link) Exposed(launch launchspec.Spec) ([]string, error) {
	config, err := l.config()
	if err != nil {
		return nil, err
	}
	split, err := config.SplitLaunch(launch.Env, launch.Args)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, readable := range split.Readable {
		names = append(names, readable.Name)
	}

	if config.Files == nil {
		config.Files = map[string][]byte{}
	}
	for _, file := range launch.Files {
		config.Files[filePrefix+file.Path] = file.Content
	}
	whole, err := config.SplitWithLaunch(launch.Env, launch.Args)
	if err != nil {
		return nil, err
	}
	for _, readable := range whole.Readable {
		if strings.HasPrefix(readable.Name, filePrefix) {
			names = append(names, readable.Name)
		}
	}
	if l == nil {
		names = append(names, whole.Held...)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return names[:min(len(names), maxExposed)], nil
}

func (l *Link) config() (providers.Input, error) {
	if l == nil {
		return providers.Input{Address: podspec.KeysAddress}, nil
	}
	config, err := os.ReadFile(l.configFile)
	if err != nil {
		return providers.Input{}, err
	}
	return providers.Decode(config)
}
