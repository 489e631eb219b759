package piturn

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

func TestAnOutcomeWithItsConditionsFitsWhereTheTrialDid(t *testing.T) {
	g, now, long := NewWithT(t), time.Now(), strings.Repeat("x", 1000)
	turn := &v1alpha1.PiTurn{}
	turn.Generation = 1
	room, err := json.Marshal(nextStatus(turn, sizeProbe, now))
	g.Expect(err).NotTo(HaveOccurred())

	turn.Generation = 1000
	status := nextStatus(turn, progress{
		phase: v1alpha1.TurnSucceeded, reason: v1alpha1.ReasonStaleWriterGeneration, message: long, bridgeID: long[:16],
		record: &protocol.Turn{Number: 1e6, Outcome: protocol.OutcomeSucceeded, Reply: long, StartedAt: now, EndedAt: now, EndCursor: "c"},
	}, now)
	for _, cut := range truncations[:len(truncations)-1] {
		cut(status)
	}
	outcome, err := json.Marshal(status)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(status.Conditions).To(HaveLen(2))
	g.Expect(len(outcome)).To(BeNumerically("<=", len(room)))
}
