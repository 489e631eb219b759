// Package systemd gets a bridge out of the daemon's service. When systemd stops a service, it ends every
// process in the service's control group, however detached.
package systemd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// callTime bounds a call to systemd.
const callTime = 5 * time.Second

// The managers, as systemd's programs take them.
const (
	systemManager = "--system"
	userManager   = "--user"
)

// Host is the machine, as this process sees it.
type Host struct {
	root, userName string
	uid            int
	// notes has a file for each service that a bridge could not leave. A doctor seldom runs in that service itself.
	notes string
}

// Here returns this machine.
func Here(stateDir string) Host {
	h := Host{root: "/", uid: os.Geteuid(), notes: filepath.Join(stateDir, "services")}
	h.userName = strconv.Itoa(h.uid)
	if account, err := user.LookupId(h.userName); err == nil {
		h.userName = account.Username
	}
	return h
}

type service struct{ manager, name string }

func (h Host) exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(h.root, filepath.Join(path...)))
	return err == nil
}

// ownService reports false outside any service, and in a container, which may show its host's control groups.
func (h Host) ownService() (service, bool) {
	groups, err := os.ReadFile(filepath.Join(h.root, "proc/self/cgroup"))
	if err != nil || !h.exists("run/systemd/system") {
		return service{}, false
	}
	paths := map[string]string{}
	for line := range strings.Lines(string(groups)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			paths[fields[1]] = fields[2]
		}
	}
	// A machine can have both versions of control groups, and systemd may use either.
	path := paths[""]
	if len(path) <= 1 {
		path = paths["name=systemd"]
	}
	manager := systemManager
	for unit := range strings.SplitSeq(path, "/") {
		switch {
		case unit == "" || strings.HasSuffix(unit, ".slice"):
		case strings.HasPrefix(unit, "user@") && manager == systemManager:
			manager = userManager
		default:
			return service{manager, unit}, strings.HasSuffix(unit, ".service")
		}
	}
	return service{}, false
}

// command tells a program where the user's manager is, which a system service's environment does not.
func (h Host) command(program, manager string, args ...string) []string {
	words := append([]string{program, manager, "--no-ask-password"}, args...)
	if manager == userManager && os.Getenv("XDG_RUNTIME_DIR") == "" {
		return append([]string{"env", fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", h.uid)}, words...)
	}
	return words
}

func call(ctx context.Context, words []string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	output, err := exec.CommandContext(ctx, words[0], words[1:]...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, bytes.TrimSpace(output))
	}
	return string(output), nil
}

// endsBridges assumes systemd's default if systemd does not answer.
func (h Host) endsBridges(ctx context.Context, s service) bool {
	answer, _ := call(ctx, h.command("systemctl", s.manager, "show", "--property=KillMode,LoadState", "--", s.name))
	return !slices.ContainsFunc(strings.Fields(answer), func(property string) bool {
		return property == "KillMode=process" || property == "KillMode=none" || property == "LoadState=not-found"
	})
}

// scope tries out the words that start a program in a scope of its own.
func (h Host) scope(ctx context.Context, s service) ([]string, error) {
	manager := userManager
	switch {
	case h.uid == 0:
		manager = systemManager
	case s.manager == systemManager && !h.exists("var/lib/systemd/linger", h.userName):
		// A manager that runs for a login would end the bridge at the logout.
		return nil, fmt.Errorf("the user %s has no lasting service manager", h.userName)
	}
	words := h.command("systemd-run", manager, "--scope", "--quiet", "--collect", "--description=pi-attach bridge", "--")
	if _, err := call(ctx, append(words, "true")); err != nil {
		return nil, fmt.Errorf("systemd-run failed: %w", err)
	}
	return words, nil
}

// Escape returns the words to put before a program that must outlive this process's service. There are none if
// the program does that anyway, or if it can't, which Escape warns of and notes for Check.
func (h Host) Escape(ctx context.Context) []string {
	s, inService := h.ownService()
	if !inService {
		return nil
	}
	var words []string
	var err error
	if h.endsBridges(ctx, s) {
		words, err = h.scope(ctx, s)
	}
	note := filepath.Join(h.notes, s.manager+" "+s.name)
	switch {
	case err == nil:
		_ = os.Remove(note) // There seldom is one.
	case ctx.Err() == nil:
		log.Print(h.explain(s, err.Error()))
		if err := errors.Join(os.MkdirAll(h.notes, 0o700), os.WriteFile(note, []byte(err.Error()), 0o600)); err != nil {
			log.Printf("noting that for the doctor: %v", err)
		}
	}
	return words
}

// Check fails for each service that the last bridge started there could not leave, and that would still end it.
func (h Host) Check(ctx context.Context) (faults error) {
	notes, _ := os.ReadDir(h.notes) // The folder comes with the first note.
	for _, note := range notes {
		var s service
		s.manager, s.name, _ = strings.Cut(note.Name(), " ")
		if cause, err := os.ReadFile(filepath.Join(h.notes, note.Name())); err == nil && h.endsBridges(ctx, s) {
			faults = errors.Join(faults, h.explain(s, string(cause)))
		}
	}
	return faults
}

func (h Host) explain(s service, cause string) error {
	advice := "set KillMode=process in that unit"
	if h.uid != 0 && s.manager == systemManager {
		advice += fmt.Sprintf(", or run `loginctl enable-linger %s` and have the daemon start a session", h.userName)
	}
	return fmt.Errorf("a restart of %s ends its turns, since their bridges can't leave it (%s); %s", s.name, cause, advice)
}
