//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"path"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/e2e/harness"
)

// swapForLink puts a link in the place of session file $0. It leads to the relative path $1, a copy with the further line $2.
const swapForLink = `cd "$(dirname "$0")"; cp "$0" "$1"; echo "$2" >>"$1"; ln -sf "$1" "$0"`

const userEntry = `{"type":"message","id":%q,"parentId":%q,"timestamp":"2026-01-01T00:00:00.000Z",` +
	`"message":{"role":"user","content":[{"type":"text","text":%q}],"timestamp":0}}`

// relaunch uploads files, and waits until Pi has started again with them.
func relaunch(ctx context.Context, writer *harness.Attachment, files ...protocol.LaunchFile) {
	GinkgoHelper()
	// Only a launch that differs from the last restarts Pi.
	harness.Must(writer.Send(ctx, &protocol.Launch{Files: files, Env: map[string]string{"LAUNCH": harness.Tag()}}))
	harness.NextEvent[*protocol.LaunchSet](ctx, writer)
	harness.NextEvent[*protocol.PiReady](ctx, writer)
}

var _ = Describe("A link that a tool plants", func() {
	var (
		session *harness.Session
		writer  *harness.Attachment
	)
	BeforeEach(func(ctx SpecContext) {
		session = harness.NewNamespace(ctx).StartSession(ctx, "linked")
		writer = session.Attach(ctx, protocol.RoleWriter)
	})

	It("leads no export out of the sessions folder", func(ctx SpecContext) {
		bridge := session.Bridge(ctx, protocol.RoleObserver)
		runTurn := func(prompt string) *protocol.TurnEnded {
			writer.Prompt(ctx, prompt)
			ended := harness.NextEvent[*protocol.TurnEnded](ctx, writer)
			Expect(ended.Outcome).To(Equal(protocol.OutcomeSucceeded))
			return ended
		}
		// An export is the branch of the last turn. For the marker to be on it, Pi must open the file again and go on.
		exportThroughLink := func(target, marker string) string {
			entry := fmt.Sprintf(userEntry, harness.Tag(), runTurn("before the link").Entries.Last, marker)
			harness.Must(session.Exec(ctx, "sh", "-ec", swapForLink, harness.Must(bridge.State(ctx)).Conversation.File, target, entry))
			relaunch(ctx, writer)
			last := harness.Tag()
			runTurn(last)
			body := harness.Must(bridge.Export(ctx, client.ExportQuery{}))
			defer body.Close()
			export := string(harness.Must(io.ReadAll(body)))
			Expect(export).To(And(ContainSubstring("before the link"), ContainSubstring(last)))
			return export
		}

		Expect(exportThroughLink("copy", "from inside")).To(ContainSubstring("from inside"), "a link that is followed shows in the export")
		// The bridge's container mounts the whole volume, so the link is as good there as in Pi's.
		Expect(exportThroughLink("../agent/copy", "from outside")).NotTo(ContainSubstring("from outside"))
	})

	It("can't be put in the way of an upload", func(ctx SpecContext) {
		dir := writer.Welcome().State.Paths.Launch
		upload := func(content string) {
			relaunch(ctx, writer, protocol.LaunchFile{Path: "notes/today", Content: []byte(content)})
			Expect(session.Exec(ctx, "cat", path.Join(dir, "notes/today"))).To(Equal(content))
		}
		upload("first")
		for _, script := range []string{
			"ln -s ../bridge new",
			"rm -f notes/today && ln -s ../../bridge/lock notes/today",
			"mv notes aside && ln -s ../bridge notes",
			`mv "$PWD" "$PWD.aside" && ln -s bridge "$PWD"`,
		} {
			_, err := session.Exec(ctx, "sh", "-c", `cd "$0" && `+script, dir)
			Expect(err).To(MatchError(ContainSubstring("Read-only file system")), script)
		}
		upload("second")
	})
})
