package launcher_test

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/pi-operator/pi-operator/internal/bridge/link"
	"github.com/pi-operator/pi-operator/internal/podspec"
)

// newRepository makes one in which `git commit -a` holds the index's lock, and not open, until the file "go" is
// there. The hook puts git's process id in the file that $AS names. `git pause` only waits.
const newRepository = `export GIT_CONFIG_GLOBAL=/dev/null; git init -q; git config user.name test; git config user.email test@example.com
	echo 1 >file; git add file; git commit -qm first; echo 2 >file; mkdir -p .git/hooks
	printf '#!/bin/sh\necho $PPID >$AS; until [ -e go ]; do sleep 0.05; done' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
	git config core.hooksPath "$PWD/.git/hooks"; git config alias.pause '!echo $PPID >$AS; sleep 60; :'`

func (b *bridge) sh(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = b.dir
	return cmd
}

func (b *bridge) has(name string) bool {
	_, err := os.Stat(b.path(name))
	return err == nil
}

func withRepository(t *testing.T) *bridge {
	t.Parallel()
	b := newBridge(t)
	check(t, b.sh(newRepository).Run())
	return b
}

func (b *bridge) startPi(script string) *launched {
	l := b.launch(shell(script))
	b.connect()
	b.start(link.Start{Process: 1})
	return l
}

func TestALockGoesWithItsGitEvenAsTheLauncherExitsAndOthersStay(t *testing.T) {
	b := withRepository(t)
	check(t, b.sh(`git worktree add -q tree; echo 2 >tree/file; touch -d '-1 min' .git/packed-refs.lock`).Run())
	l := b.startPi(`cd tree; AS=../git setsid git commit -qam second & exec cat`)
	git := b.pidIn("git")
	b.write(".git/index.lock", "held from another pod")
	equal(t, "whether the worktree is locked", b.has(".git/worktrees/tree/index.lock"), true)
	check(t, syscall.Kill(-git, syscall.SIGKILL))
	b.send(link.Quit{})
	l.exitCode()
	equal(t, "whether the worktree is locked", b.has(".git/worktrees/tree/index.lock"), false)
	equal(t, "whether another worktree's lock is there", b.has(".git/index.lock"), true)
	equal(t, "whether an older lock is there", b.has(".git/packed-refs.lock"), true)
}

func TestALockStaysWhileItsHolderLives(t *testing.T) {
	b := withRepository(t)
	l := b.startPi(`AS=ours setsid git pause & exec cat`)
	ours := b.pidIn("ours")
	person := b.sh(`AS=theirs exec git commit -qam second`)
	check(t, person.Start())
	defer b.write("go", "")
	b.pidIn("theirs")
	check(t, syscall.Kill(-ours, syscall.SIGKILL))
	b.send(link.Quit{})
	l.exitCode()
	equal(t, "whether the lock is there", b.has(".git/index.lock"), true)
	b.write("go", "")
	check(t, person.Wait())
}

func TestASuccessorLeavesNoLockOfAKilledLaunchersGit(t *testing.T) {
	b := withRepository(t)
	l := b.startPi(`AS=git setsid git commit -qam second & exec cat`)
	b.pidIn("git")
	l.signal(syscall.SIGKILL)
	l.exitCode()
	b.launch([]string{"cat"})
	b.connect()
	equal(t, "whether the lock is there", b.has(".git/index.lock"), false)
}

func TestANewContainerClearsOldLocksInAWorkspaceOfItsOwn(t *testing.T) {
	b := withRepository(t)
	b.write(".git/index.lock", "")
	b.write(".git/modules/lib/refs/heads/objects/x.lock", "")
	b.write(".git/hooks/Gemfile.lock", "")
	l := b.prepared(podspec.Prepare{}, []string{"cat"})
	b.send(link.Quit{})
	l.exitCode()
	equal(t, "whether a shared workspace's lock is there", b.has(".git/index.lock"), true)

	l = b.prepared(podspec.Prepare{OwnWorkspace: true}, []string{"cat"})
	eventually(t, "the locks are gone", func() bool {
		return !b.has(".git/index.lock") && !b.has(".git/modules/lib/refs/heads/objects/x.lock")
	})
	b.send(link.Quit{})
	l.exitCode()
	equal(t, "whether a hook's file is there", b.has(".git/hooks/Gemfile.lock"), true)
}
