//go:build linux

package main

import (
	"fmt"
	"os/exec"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/testenv"
)

const (
	wakeReply     = "PiTurn on a suspended session to Pi's reply, s"
	bareWakeReply = "bare pod on its old claim to Pi's reply, s"
	coldReply     = "the session's first start with them, s"
)

var (
	wakeRatio       = [][2]string{{wakeReply, bareWakeReply}}
	wakeGroup       = measure.Group{Name: "wake", Sample: new(sleepers).sample, Compare: wakeRatio}
	extensionsGroup = measure.Group{Name: "extensions", Sample: (&sleepers{extensions: true}).sample, Compare: wakeRatio, Slow: true}
)

// sleepers are a session and a bare pod's claim that each have a conversation and no pod. All rounds share them.
type sleepers struct {
	*cluster
	extensions bool
	session    *v1alpha1.PiSession
	turns      int
}

func (s *sleepers) sample(r *measure.Run) {
	if s.cluster == nil {
		s.cluster = newCluster(r)
		s.setUp()
	}
	s.r, s.ctx = r, bt.Context(r)
	r.Add(bareWakeReply, s.promptBarePod().Seconds())
	s.removeBarePod()
	r.Add(wakeReply, s.promptSession().Seconds())
	s.suspend()
}

func (s *sleepers) setUp() {
	s.create(bare, bareClaim())
	s.promptBarePod()
	s.session = s.newSession()
	s.create("session", s.session)
	s.promptSession()
	if s.extensions {
		s.installExtensions(bare)
		s.installExtensions(s.session.Name)
	}
	s.removeBarePod()
	s.suspend()
	if s.extensions {
		s.ctx = bt.Context(s.r)
		s.r.Add(coldReply, s.promptSession().Seconds())
		s.suspend()
	}
}

// installExtensions copies the pinned packages to a pod's volume, as the cluster has no route to a registry.
func (s *sleepers) installExtensions(pod string) {
	const script = `set -o pipefail; . hack/lib.sh
		tar -C "$(realpath "$TOOLS/npm/extensions")/.." -c node_modules | kubectl -n "$1" exec -i "$2" -c pi -- sh -ec "$3"`
	const unpack = `cd "$PI_CODING_AGENT_DIR"; tar -x
		echo '{"packages": ["./node_modules/pi-mcp-adapter", "./node_modules/pi-subagents", "./node_modules/pi-web-access"]}' >settings.json`
	install := exec.Command("bash", "-ec", script, "bash", s.namespace, pod, unpack)
	install.Dir = testenv.Root(s.r)
	if output, err := install.CombinedOutput(); err != nil {
		s.r.Fatalf("installing the extensions: %v: %s", err, output)
	}
	s.ctx = bt.Context(s.r)
}

func (s *sleepers) promptBarePod() time.Duration {
	began := begin()
	s.create(bare, barePod(`{"type":"prompt","message":"hello"}`))
	return s.bareReplyTime().Sub(began)
}

func (s *sleepers) removeBarePod() {
	pod := new(corev1.Pod)
	s.get(bare, pod)
	bt.Must(s.r, s.Delete(s.ctx, pod))
	s.until("the bare pod's removal", func() bool { return !s.get(bare, pod) })
}

// promptSession returns the time until the journal has Pi's response to the prompt.
func (s *sleepers) promptSession() time.Duration {
	s.turns++
	name := fmt.Sprint("turn-", s.turns)
	turn := &v1alpha1.PiTurn{Spec: v1alpha1.PiTurnSpec{SessionRef: v1alpha1.SessionReference{Name: s.session.Name}, Prompt: "hello"}}
	began := begin()
	s.create(name, turn)
	s.until("PiTurn "+name, func() bool { return s.get(name, turn) && turn.Status.Phase == v1alpha1.TurnSucceeded })
	observer := s.observe(s.session)
	defer observer.Close()
	for {
		if reply := s.next(observer, protocol.KindFrame, protocol.OriginPiTurn); reply.Time.After(began) {
			return reply.Time.Sub(began)
		}
	}
}

// suspend leaves a long idle timeout, so that the next pod stays until its journal has been read.
func (s *sleepers) suspend() {
	setTimeout := func(timeout string) {
		patch := fmt.Appendf(nil, `{"spec": {"idleTimeout": %q}}`, timeout)
		bt.Must(s.r, s.Patch(s.ctx, s.session, kube.RawPatch(types.MergePatchType, patch)))
	}
	setTimeout("1s")
	s.until("the suspension", func() bool {
		return s.get(s.session.Name, s.session) && s.session.Status.Phase == v1alpha1.PhaseSuspended && !s.get(s.session.Name, new(corev1.Pod))
	})
	setTimeout("1h")
}
