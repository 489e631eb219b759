package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/cmd/pi-attach/internal/handles"
	piargs "github.com/pi-operator/pi-operator/internal/pi/args"
	"github.com/pi-operator/pi-operator/internal/pi/rpc"
)

// The catalog is what the template's Pi said when it last ran, a file for each answer. It is only a cache.

type object = map[string]any

func (b *Backend) catalogFile(name string) string {
	template, _ := json.Marshal(b.config.Cluster.Template.Spec) // It was decoded from JSON.
	return filepath.Join(b.dir, "catalog-v1", digest(string(template)), name)
}

func (b *Backend) readCatalog(name string) gjson.Result {
	data, _ := os.ReadFile(b.catalogFile(name)) // Each caller has an answer for a template that has never run.
	return gjson.ParseBytes(data)
}

func (b *Backend) writeCatalog(name string, data []byte) {
	if len(data) == 0 || b.readCatalog(name).Raw == string(data) {
		return
	}
	if err := handles.WriteFile(b.catalogFile(name), data); err != nil {
		log.Printf("caching what Pi offers: %v", err)
	}
}

// Learn implements relay.Previewer. It keeps only what holds for any session of the template.
func (b *Backend) Learn(command rpc.CommandType, data json.RawMessage) {
	switch {
	case command == rpc.GetCommands:
		b.learnCommands(gjson.GetBytes(data, "commands").Array())
	case command != rpc.GetState:
		b.writeCatalog(string(command), data)
	case !b.launch.args.Has("--provider", "--model", "--models", "--thinking") && gjson.GetBytes(data, "messageCount").Int() == 0:
		b.writeCatalog(string(command), data)
	}
}

// learnCommands keeps those of each upload apart, as they hold only for a launch that has it.
func (b *Backend) learnCommands(commands []gjson.Result) {
	own, uploaded := []json.RawMessage{}, map[string][]json.RawMessage{}
	for _, c := range commands {
		if name, inside := relativeTo(*b.launchDir.Load(), c.Get("sourceInfo.path").Str); inside {
			upload, _, _ := strings.Cut(name, "/")
			uploaded[upload] = append(uploaded[upload], json.RawMessage(c.Raw))
		} else {
			own = append(own, json.RawMessage(c.Raw))
		}
	}
	for name, value := range (object{"get_commands": object{"commands": own}, "uploaded_commands": uploaded}) {
		data, _ := json.Marshal(value) // They came as JSON.
		b.writeCatalog(name, data)
	}
}

func (b *Backend) previewCommands() (json.RawMessage, error) {
	lists := []gjson.Result{b.readCatalog("get_commands").Get("commands")}
	for upload, list := range b.readCatalog("uploaded_commands").ForEach {
		if b.launch.has(upload.Str) {
			lists = append(lists, list)
		}
	}
	commands := []json.RawMessage{}
	for _, list := range lists {
		for _, c := range list.Array() {
			commands = append(commands, json.RawMessage(c.Raw))
		}
	}
	return json.Marshal(object{"commands": commands})
}

// Version returns the release of the template's Pi. If it has never run, that is the oldest that a bridge starts.
func (b *Backend) Version() string {
	return cmp.Or(b.readCatalog("version").Str, protocol.MinPiVersion)
}

// Preview implements relay.Previewer.
func (b *Backend) Preview(target handles.Target, command rpc.CommandType) (json.RawMessage, error) {
	empty := map[rpc.CommandType]string{
		rpc.GetMessages: `{"messages":[]}`, "get_fork_messages": `{"messages":[]}`, rpc.GetEntries: `{"entries":[],"leafId":null}`,
	}
	switch known := b.readCatalog(string(command)); {
	case command == rpc.GetState && b.blank:
		return b.previewState(target)
	case command == rpc.GetState:
		return nil, nil
	case command == rpc.GetCommands:
		return b.previewCommands()
	case known.IsObject():
		return json.RawMessage(known.Raw), nil
	case command == rpc.GetAvailableModels:
		if model, _ := b.model(); model != nil {
			return json.Marshal(object{"models": []any{model}})
		}
		return nil, errors.New("the template's Pi has not run yet, so its models are not known; run: pi-attach doctor")
	case b.blank && empty[command] != "":
		return json.RawMessage(empty[command]), nil
	}
	return nil, nil
}

// previewState is the state of a conversation that has not begun. It leaves out what only Pi could tell.
func (b *Backend) previewState(target handles.Target) (json.RawMessage, error) {
	if err := b.reveal(target.ID); err != nil {
		return nil, err
	}
	state := object{"sessionId": target.ID, "isStreaming": false, "isCompacting": false, "messageCount": 0, "pendingMessageCount": 0}
	known := b.readCatalog("get_state")
	for _, name := range []string{"thinkingLevel", "steeringMode", "followUpMode", "autoCompactionEnabled"} {
		if value := known.Get(name); value.Exists() {
			state[name] = value.Value()
		}
	}
	model, modelsLevel := b.model()
	if model != nil {
		state["model"] = model
	}
	if level := cmp.Or(b.launch.args.Value("--thinking"), b.config.Cluster.Template.Spec.Pi.Thinking, modelsLevel); level != "" {
		state["thinkingLevel"] = level
	}
	if name := b.launch.args.Value("--name"); name != "" {
		state["sessionName"] = name
	}
	if !target.Ephemeral {
		state["sessionFile"] = target.File
		// The daemon now holds a path that it may come back with, though no file is there yet.
		if err := b.index.Put(target.Handle); err != nil {
			return nil, err
		}
	}
	return json.Marshal(state)
}

// model returns the model that Pi will start with, as far as that can be told without it, or nil. Its name
// may end in a thinking level, as in "sonnet:high".
func (b *Backend) model() (model any, level string) {
	args := b.launch.args
	provider, id := args.Value("--provider"), cmp.Or(args.Value("--model"), b.config.Cluster.Template.Spec.Pi.Model)
	if id == "" {
		return b.readCatalog("get_state").Get("model").Value(), ""
	}
	if before, after, ok := strings.Cut(id, "/"); ok && (provider == "" || provider == before) {
		provider, id = before, after
	}
	// An id can have a colon of its own.
	model = b.knownModel(provider, id)
	if model == nil {
		id, level = piargs.CutThinkingLevel(id)
		model = b.knownModel(provider, id)
	}
	if model == nil && provider != "" {
		model = object{"provider": provider, "id": id, "name": id}
	}
	return model, level
}

func (b *Backend) knownModel(provider, id string) any {
	for _, model := range b.readCatalog("get_available_models").Get("models").Array() {
		if model.Get("id").Str == id && (provider == "" || model.Get("provider").Str == provider) {
			return model.Value()
		}
	}
	return nil
}
