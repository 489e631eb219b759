package prepare

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

const invalidModels = providers.ModelsFile + ".invalid"

// redirectNote tells what models.json was before redirect wrote it. A release without the proxy ignores this note.
// It finds in the notes' Files a fingerprint that no source has, and so copies the file anew or removes it.
type redirectNote struct {
	// Made tells that there was no file.
	Made bool `json:"made,omitempty"`
	// Source is the fingerprint that Files had.
	Source string `json:"source,omitempty"`
}

// KeysEnvironment returns the variables that a Pi with this environment needs to reach the proxy for its keys.
func KeysEnvironment(env []string) []string {
	getenv := Pi{Env: env}.getenv
	if getenv(providers.EnvRedirects) == "" {
		return nil
	}
	return exemptLoopback(getenv)
}

// redirect points Pi at the proxy that holds its keys. It does so in models.json, which a child pi reads too, and
// after the setup steps, which may write that file.
func (p *preparation) redirect() error {
	if p.pi.getenv(providers.EnvRedirects) == "" {
		return nil
	}
	a := p.agent
	var redirected []byte
	models, err := readFile(a.root.OpenFile, providers.ModelsFile)
	made := errors.Is(err, fs.ErrNotExist)
	if err == nil || made {
		redirected, err = providers.Redirect(models.content, p.pi.getenv)
	}
	if err != nil {
		// Pi would ignore the file, and send placeholders to its providers.
		p.omit(link.ReasonModelsInvalid, "Pi runs without its models.json", []string{err.Error()}, "The file is kept as "+invalidModels+".")
		if err := errors.Join(a.root.RemoveAll(invalidModels), a.root.Rename(providers.ModelsFile, invalidModels)); err != nil {
			return err
		}
		made = true
		redirected, err = providers.Redirect(nil, p.pi.getenv)
	}
	if err != nil || redirected == nil {
		return err
	}
	written := file{content: redirected}
	note := redirectNote{Made: made, Source: a.notes.Files[providers.ModelsFile]}
	// Any other file is the only copy of what a step or a tool wrote, which no release may remove.
	if note != (redirectNote{}) {
		a.notes.Redirect = &note
		a.notes.Files[providers.ModelsFile] = written.fingerprint()
	}
	if err := a.saveNotes(); err != nil {
		return err
	}
	return a.write(providers.ModelsFile, written)
}

// Undo leaves the volume fit for a pod of a release that has no proxy. It is for when Pi has stopped for good.
func Undo(spec podspec.Prepare) error {
	if spec.AgentDir == "" {
		return nil
	}
	a, err := openAgentDir(spec.AgentDir)
	if err != nil {
		return err
	}
	defer a.close()
	if err := a.restoreModels(); err != nil {
		return err
	}
	return a.saveNotes()
}

// restoreModels undoes redirect, since this start may have other keys, or no proxy.
func (a *agentDir) restoreModels() error {
	note := cmp.Or(a.notes.Redirect, &redirectNote{})
	// A file that can't be read has nothing to undo.
	models, _ := readFile(a.root.OpenFile, providers.ModelsFile)
	restored, anyLeft := providers.Restore(models.content)
	var err error
	switch {
	case note.Made && !anyLeft:
		err = a.root.Remove(providers.ModelsFile)
	case restored != nil:
		err = a.write(providers.ModelsFile, file{content: restored})
	}
	if err != nil {
		return fmt.Errorf("restore %s: %w", providers.ModelsFile, err)
	}
	if note.Source != "" {
		a.notes.Files[providers.ModelsFile] = note.Source
	} else if a.notes.Redirect != nil {
		delete(a.notes.Files, providers.ModelsFile)
	}
	a.notes.Redirect = nil
	return nil
}
