package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/disk"
)

const (
	commandsName = "commands.json"
	// maxCommands bounds the slash commands that are kept.
	maxCommands = 4096
)

type commandFile struct {
	Version  int       `json:"version"`
	Commands []command `json:"commands"`
}

type command struct {
	Source string `json:"source"`
	protocol.SlashCommand
}

// SetCommands keeps Pi's slash commands, in place of those before.
func (s *Store) SetCommands(bySource map[string][]protocol.SlashCommand) error {
	file := commandFile{Version: formatVersion}
	for source, commands := range bySource {
		for _, c := range commands {
			file.Commands = append(file.Commands, command{Source: source, SlashCommand: c})
		}
	}
	slices.SortStableFunc(file.Commands, func(a, b command) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Command, b.Command))
	})
	file.Commands, _ = pageOf(file.Commands, 0, maxCommands)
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

func (s *Store) readCommands() (file commandFile, _ error) {
	data, err := disk.ReadFile(s.FS, s.name(commandsName))
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return commandFile{}, fmt.Errorf("read %s: %w", commandsName, err)
	}
	return file, nil
}

// HasCommand reports whether Pi is known to have had a slash command at its last start.
func (s *Store) HasCommand(source, name string) bool {
	file, _ := s.readCommands() // empty after an error
	return slices.ContainsFunc(file.Commands, func(c command) bool { return c.Source == source && c.Name == name })
}

// Commands returns a page of the slash commands that Pi had at its last start.
func (s *Store) Commands(offset, limit int) (protocol.CommandPage, error) {
	page := protocol.CommandPage{Groups: []protocol.CommandGroup{}}
	file, err := s.readCommands()
	if err != nil {
		return page, err
	}
	file.Commands, page.More = pageOf(file.Commands, offset, limit)
	for i, c := range file.Commands {
		if i == 0 || c.Source != file.Commands[i-1].Source {
			page.Groups = append(page.Groups, protocol.CommandGroup{Source: c.Source})
		}
		group := &page.Groups[len(page.Groups)-1]
		group.Commands = append(group.Commands, c.SlashCommand)
	}
	return page, nil
}
