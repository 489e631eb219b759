package prepare

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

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
	// Link is the target of the link that the file has replaced.
	Link string `json:"link,omitempty"`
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

// invalidModelsError says why models.json could not be pointed at the proxy.
type invalidModelsError struct{ error }

// redirectPi sets aside a models.json that Pi would ignore, since Pi would then send placeholders to its providers.
func (p *preparation) redirectPi() error {
	err := p.redirect()
	if _, invalid := errors.AsType[invalidModelsError](err); !invalid {
		return err
	}
	p.omit(link.ReasonModelsInvalid, "Pi runs without its models.json", []string{err.Error()}, "The file is kept as "+invalidModels+".")
	root := p.agent.root
	target, _ := root.Readlink(providers.ModelsFile)
	if err := errors.Join(root.RemoveAll(invalidModels), root.Rename(providers.ModelsFile, invalidModels)); err != nil {
		return err
	}
	return p.writeRedirected(nil, redirectNote{Made: true, Link: target})
}

// redirectStep readies models.json for a setup step, which may run pi.
func (p *preparation) redirectStep(step podspec.Step) error {
	// Such a step must find the file as the user left it: `ln -s` and `cp -n` don't replace one that redirect has made.
	if strings.Contains(strings.Join(step.Command, " "), providers.ModelsFile) {
		return p.agent.restoreModels()
	}
	err := p.redirect()
	if _, invalid := errors.AsType[invalidModelsError](err); invalid {
		return nil // The step may mend it.
	}
	return err
}

// redirect points Pi at the proxy that holds its keys. It does so in models.json, which a child pi reads too.
// A link is replaced, so that the file behind it stays as it is.
func (p *preparation) redirect() error {
	if p.pi.getenv(providers.EnvRedirects) == "" {
		return nil
	}
	if err := p.agent.restoreModels(); err != nil {
		return err
	}
	models, err := readFile(os.OpenFile, filepath.Join(p.agent.root.Name(), providers.ModelsFile))
	absent := errors.Is(err, fs.ErrNotExist)
	if err != nil && !absent {
		return invalidModelsError{err}
	}
	target, _ := p.agent.root.Readlink(providers.ModelsFile)
	return p.writeRedirected(models.content, redirectNote{Made: absent, Link: target})
}

func (p *preparation) writeRedirected(models []byte, note redirectNote) error {
	redirected, err := providers.Redirect(models, p.pi.getenv)
	if err != nil {
		return invalidModelsError{err}
	}
	if redirected == nil {
		return nil
	}
	a := p.agent
	written := file{content: redirected}
	note.Source = a.notes.Files[providers.ModelsFile]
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
	return a.restoreModels()
}

// restoreModels undoes redirect, since this start may have other keys, or no proxy.
func (a *agentDir) restoreModels() error {
	note := cmp.Or(a.notes.Redirect, &redirectNote{})
	// A file that can't be read has nothing to undo.
	models, _ := readFile(a.root.OpenFile, providers.ModelsFile)
	restored, anyLeft := providers.Restore(models.content)
	var err error
	switch {
	case note.Link != "" && models.fingerprint() == a.notes.Files[providers.ModelsFile]:
		err = a.symlink(note.Link, providers.ModelsFile)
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
	return a.saveNotes()
}
