package keys

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"sync"

	"github.com/pi-operator/pi-operator/internal/bridge/keys/control"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
)

// Config gives the routes as they are now. It reads its files for each request, so a changed key needs no watcher.
type Config struct {
	// File holds a providers.Result.Config.
	File string
	// Dir has what a writer has added to it.
	Dir control.Dir

	mu      sync.Mutex
	content []byte
	launch  control.Launch
	routes  providers.Result
}

func (c *Config) load() (providers.Result, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	content, err := os.ReadFile(c.File)
	if err != nil {
		return providers.Result{}, fmt.Errorf("reading the keys: %w", err)
	}
	launch, err := c.Dir.Launch()
	if err != nil {
		return providers.Result{}, err
	}
	if bytes.Equal(content, c.content) && reflect.DeepEqual(launch, c.launch) {
		return c.routes, nil
	}
	in, err := providers.Decode(content)
	if err != nil {
		return providers.Result{}, err
	}
	routes, err := in.SplitWithLaunch(launch.Env, launch.Args)
	if err != nil {
		return providers.Result{}, err
	}
	c.content, c.launch, c.routes = content, launch, routes
	return routes, nil
}
