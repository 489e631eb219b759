//go:build e2e

package harness

import (
	"context"
	"net"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/test/transcript"
)

// Bridge returns a client with the role's Secret. It reaches whichever pod the session has at the time.
func (s *Session) Bridge(ctx context.Context, role protocol.Role) *client.Client {
	GinkgoHelper()
	name := v1alpha1.ObserverSecretName(s.Name)
	if role == protocol.RoleWriter {
		name = v1alpha1.WriterSecretName(s.Name)
	}
	var secret corev1.Secret
	Eventually(ctx, s.Namespace.Get).WithArguments(name, &secret).Should(Succeed())
	bridge := Must(client.FromSecret(secret.Data, client.WithDialer(s.dial)))
	DeferCleanup(bridge.CloseIdleConnections)
	return bridge
}

func (s *Session) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	pod, err := s.Pod(ctx)
	if err != nil {
		return nil, err
	}
	return DialPod(ctx, pod, v1alpha1.BridgePort)
}

// Attachment is a client's session, and every record that ReadUntil has taken from it.
type Attachment struct {
	*client.Session
	Records transcript.Transcript
}

// Attach attaches in a role, at the journal's oldest record.
func (s *Session) Attach(ctx context.Context, role protocol.Role) *Attachment {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	options := client.AttachOptions{Role: role, Client: "e2e", After: protocol.AfterFirst, WaitForBridge: true}
	session := Must(s.Bridge(ctx, role).Attach(ctx, options))
	DeferCleanup(func() { _ = session.Close() })
	return &Attachment{Session: session}
}

// Prompt sends a prompt, and waits until the bridge has accepted it.
func (a *Attachment) Prompt(ctx context.Context, message string) {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	Must(a.Send(ctx, client.Prompt(message)))
}

// ReadUntil returns the next record that matches.
func (a *Attachment) ReadUntil(ctx context.Context, matches func(*protocol.Record) bool) *protocol.Record {
	GinkgoHelper()
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for {
		record := Must(a.Next(ctx))
		a.Records = append(a.Records, record)
		if matches(record) {
			return record
		}
	}
}

// ReadDeltas reads until n more deltas have come.
func (a *Attachment) ReadDeltas(ctx context.Context, n int) {
	GinkgoHelper()
	a.ReadUntil(ctx, func(record *protocol.Record) bool {
		if _, ok := transcript.Delta(record); ok {
			n--
		}
		return n == 0
	})
}

// NextEvent reads up to the next event of a type, such as *protocol.TurnEnded.
func NextEvent[E protocol.Event](ctx context.Context, a *Attachment) (event E) {
	GinkgoHelper()
	a.ReadUntil(ctx, func(record *protocol.Record) (ok bool) {
		event, ok = record.Event.(E)
		return ok
	})
	return event
}
