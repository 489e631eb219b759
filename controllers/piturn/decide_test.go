package piturn

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/controllers/internal/bridges"
)

func TestASilentModelShowsOnItsTurnAndOnTheNext(t *testing.T) {
	g, active := NewWithT(t), &protocol.Turn{Number: 1, Name: "t"}
	q := &queue{session: &v1alpha1.PiSession{}, bridge: bridges.View{State: &protocol.State{
		Pi: protocol.Pi{Phase: protocol.PiRunning}, ActiveTurn: active, ModelSilentSince: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
	}}}
	turn := &v1alpha1.PiTurn{}
	turn.Name = active.Name

	running, err := steer(t.Context(), q, turn, active)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(running.phase).To(Equal(v1alpha1.TurnRunning))
	g.Expect(running.reason).To(BeEquivalentTo(protocol.ReasonModelSilent))
	g.Expect(running.message).To(HaveSuffix("since 2026-01-02T03:04:05Z"))
	g.Expect(holdUp(q).message).To(HaveSuffix(running.message))
}
