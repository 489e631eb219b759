package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/disk"
	"github.com/pi-operator/pi-operator/bridge-sidecar/internal/sessionfile"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

const (
	commandsName = "commands.json"
	// maxCommands bounds the slash commands that are kept, and commandChars each of their texts.
	maxCommands  = 4096
	commandChars = 1024
)

type commandFile struct {
	Version  int       `json:"version"`
	Commands []command `json:"commands"`
}

type command struct {
	Source string `json:"source"`
	protocol.SlashCommand
}

// SetCommands keeps Pi's response to get_commands, in place of the one before.
func (s *Store) SetCommands(response []byte) error {
	file := commandFile{Version: formatVersion}
	for _, item := range gjson.GetBytes(response, "data.commands").ForEach {
		if c := normalise(item); c.Name != "" && len(file.Commands) < maxCommands {
			file.Commands = append(file.Commands, c)
		}
	}
	slices.SortStableFunc(file.Commands, func(a, b command) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Command, b.Command))
	})
	data, err := json.Marshal(file)
	if err != nil {
		return err
	}
	if old, err := disk.ReadFile(s.FS, s.name(commandsName)); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := s.FS.MkdirAll(s.Dir); err != nil {
		return err
	}
	return disk.WriteFile(s.FS, s.name(commandsName), data)
}

func normalise(item gjson.Result) command {
	text := func(paths ...string) (first string) {
		for _, path := range paths {
			first = cmp.Or(first, item.Get(path).Str)
		}
		return sessionfile.Squeeze(first, commandChars)
	}
	name := strings.TrimLeft(text("name"), "/")
	return command{Source: cmp.Or(text("source"), "extension"), SlashCommand: protocol.SlashCommand{
		Name: name, Command: "/" + name, Description: text("description"),
		Location: text("sourceInfo.scope", "location"), Path: text("sourceInfo.path", "path"),
	}}
}

// Commands returns a page of the slash commands that Pi had at its last start.
func (s *Store) Commands(offset, limit int) (protocol.CommandPage, error) {
	page := protocol.CommandPage{Groups: []protocol.CommandGroup{}}
	var file commandFile
	data, err := disk.ReadFile(s.FS, s.name(commandsName))
	if errors.Is(err, fs.ErrNotExist) {
		return page, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err != nil {
		return page, fmt.Errorf("read %s: %w", commandsName, err)
	}
	file.Commands, page.More = window(file.Commands, offset, limit)
	for i, c := range file.Commands {
		if i == 0 || c.Source != file.Commands[i-1].Source {
			page.Groups = append(page.Groups, protocol.CommandGroup{Source: c.Source})
		}
		group := &page.Groups[len(page.Groups)-1]
		group.Commands = append(group.Commands, c.SlashCommand)
	}
	return page, nil
}
