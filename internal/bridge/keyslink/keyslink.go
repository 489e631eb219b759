// Package keyslink is the bridge's side of its dealings with the keys container.
package keyslink

import (
	"log/slog"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/budget"
	"github.com/pi-operator/pi-operator/internal/bridge/keys/control"
	"github.com/pi-operator/pi-operator/internal/bridge/launchspec"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

// Link belongs to one goroutine. A nil Link is that of a session with no keys container, and can
// do all but count and take prices.
type Link struct {
	configFile string
	dir        control.Dir
	log        *slog.Logger

	prices budget.Prices
	// given is the allowance that keys has.
	given control.Allowance
}

// New takes up where an earlier bridge of the pod left off.
func New(configFile, dir string, log *slog.Logger) *Link {
	l := &Link{configFile: configFile, dir: control.Dir(dir), log: log}
	given, err := l.dir.Allowance()
	if err != nil {
		log.Warn("the allowance of keys can't be read, and is written anew", "error", err)
	}
	l.given, l.prices = given, given.Prices
	return l
}

// Counted returns what keys has counted in this pod, if there is a count that can be read.
func (l *Link) Counted() (_ protocol.Spend, ok bool) {
	usage, err := l.dir.Usage()
	if err != nil {
		l.log.Warn("the count of keys can't be read", "error", err)
		return protocol.Spend{}, false
	}
	return protocol.Spend{Tokens: usage.Tokens, CostMicros: usage.CostMicros}, true
}

// AddPrices gives prices for the next Allow.
func (l *Link) AddPrices(prices map[string]rpc.Price) {
	// The old map is part of given.
	all := budget.Prices{}
	maps.Copy(all, l.prices)
	for model, price := range prices {
		all[model] = control.Price(price)
	}
	l.prices = all
}

// Allow tells keys how far it may go, if that has changed. After a failure the next call tries again.
func (l *Link) Allow(balance budget.Balance, counted protocol.Spend, model string) {
	if l == nil {
		return
	}
	allowance := balance.Allowance(counted, l.prices, model)
	if reflect.DeepEqual(allowance, l.given) {
		return
	}
	if err := l.dir.SetAllowance(allowance); err != nil {
		l.log.Error("the allowance of keys can't be written", "error", err)
		return
	}
	l.given = allowance
}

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
