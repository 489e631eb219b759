package cluster

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/config"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
)

// chat is one start of pi-attach, in a folder of its own.
type chat struct {
	args  string
	files map[string]string
	env   map[string]string
	edit  func(*v1alpha1.PiSessionSpec)
}

func (c chat) prepare(t *testing.T) *Backend {
	files := map[string]string{"daemon.ts": "// guard", "mcp.json": `{"token": "first"}`, "system.md": "Be brief."}
	env := map[string]string{"KEY": "old", "MODE": "strict", "PASEO_AGENT_ID": "first", "T3_MCP_BEARER_TOKEN": "first"}
	maps.Copy(files, c.files)
	maps.Copy(env, c.env)
	for name, value := range env {
		t.Setenv(name, value)
	}
	b := &Backend{index: handles.Index{Folder: project(t, files)}, config: &config.Config{
		ForwardEnv: append([]string{"KEY", "MODE"}, config.ChatVariables...), ApprovalEnv: []string{"MODE"}, Cluster: new(config.Cluster),
	}}
	spec := &b.config.Cluster.Template.Spec
	spec.Workspace.Git = &v1alpha1.GitSource{URL: "repository"}
	if c.edit != nil {
		c.edit(spec)
	}
	t.Chdir(b.index.Folder.Cwd)
	must(t, b.Prepare(piargs.Parse(strings.Fields("--mcp-config mcp.json --system-prompt system.md --name first -e daemon.ts "+c.args))))
	return b
}

func TestASpareFitsTheChatsThatANewStartOfPiMakesAlike(t *testing.T) {
	key := chat{}.prepare(t).spareKey()
	for name, c := range map[string]chat{
		"another folder":          {},
		"another model and name":  {args: "--model other --thinking high --name second --session-dir seat"},
		"another daemon's tokens": {env: map[string]string{"PASEO_AGENT_ID": "second", "T3_MCP_BEARER_TOKEN": "second"}},
		"other servers and text":  {files: map[string]string{"mcp.json": "{}", "system.md": "Be long."}},
	} {
		if c.prepare(t).spareKey() != key {
			t.Errorf("a chat with %s gets no spare", name)
		}
	}
	for name, c := range map[string]chat{
		"another extension": {files: map[string]string{"daemon.ts": "// no guard"}},
		"another key":       {env: map[string]string{"KEY": "new"}},
		"a key as a flag":   {args: "--api-key own"},
		"another mode":      {env: map[string]string{"MODE": "loose"}},
		"trust":             {args: "--approve"},
		"another template":  {edit: func(spec *v1alpha1.PiSessionSpec) { spec.Pi.Image = "other" }},
	} {
		if c.prepare(t).spareKey() == key {
			t.Errorf("a chat with %s gets the spare", name)
		}
	}
	shared := chat{edit: func(spec *v1alpha1.PiSessionSpec) { spec.Workspace = v1alpha1.WorkspaceSpec{ClaimName: "shared"} }}
	if one, other := shared.prepare(t), shared.prepare(t); one.spareKey() == other.spareKey() {
		t.Error("a chat in another folder of a shared workspace gets the spare")
	}
}

func TestASpareIsSentNothingThatIsOneChatsOwn(t *testing.T) {
	message := chat{args: "--append-system-prompt first --model mock first"}.prepare(t).launch.forSpare().message("/launch")
	if files := message.Files; len(files) != 1 || fmt.Sprint(message.Args) != "[-e /launch/"+files[0].Path+" --model mock]" {
		t.Errorf("the spare gets the arguments %q and the files %v", message.Args, files)
	}
	if !maps.Equal(message.Env, map[string]string{"KEY": "old", "MODE": "strict"}) {
		t.Errorf("the spare gets the variables %v", message.Env)
	}
}
