package cluster

import (
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

func previewing(t *testing.T, dir string, files map[string]string) *Backend {
	b := &Backend{config: &config.Config{Cluster: new(config.Cluster)}, dir: dir, index: handles.Index{Dir: dir}, blank: true}
	b.launchDir.Store(new("/launch"))
	var err error
	b.launch, err = newLaunch(b.config, project(t, files), nil, nil)
	must(t, err)
	return b
}

func preview(t *testing.T, b *Backend, command rpc.CommandType) gjson.Result {
	data, err := b.Preview(handles.Target{Handle: handles.Handle{ID: "c"}}, command)
	must(t, err)
	return gjson.ParseBytes(data)
}

func TestOnlyAStateThatIsKnownIsPreviewed(t *testing.T) {
	b := previewing(t, t.TempDir(), nil)
	if state := preview(t, b, "get_state"); state.Get("messageCount").Raw != "0" || state.Get("thinkingLevel").Exists() {
		t.Errorf("before the template has run, a new conversation has the state %s", state)
	}
	b.Learn("get_state", []byte(`{"thinkingLevel":"high","messageCount":0}`))
	if state := preview(t, b, "get_state"); state.Get("thinkingLevel").Str != "high" {
		t.Errorf("after the template has run, a new conversation has the state %s", state)
	}
	b.blank = false
	if state := preview(t, b, "get_state"); state.Exists() {
		t.Errorf("a conversation with a history has the state %s", state)
	}
}

func TestAProbeListsTheCommandsOfTheUploadsThatItHas(t *testing.T) {
	dir, files := t.TempDir(), map[string]string{"agent/extensions/gate.ts": "gate"}
	b := previewing(t, dir, files)
	b.Learn("get_commands", fmt.Appendf(nil, `{"commands":[{"name":"own"},{"name":"gate","sourceInfo":{"path":"/launch/%s/extensions/gate.ts"}}]}`, b.launch.args.Value("--extension")))
	for want, files := range map[string]map[string]string{`["own","gate"]`: files, `["own"]`: nil} {
		if got := preview(t, previewing(t, dir, files), "get_commands").Get("commands.#.name").Raw; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
