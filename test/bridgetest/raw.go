package bridgetest

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"

	"github.com/coder/websocket"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// Raw is a bare attach connection, for what the Go client would never send or do.
type Raw struct {
	Conn *websocket.Conn

	t T
}

// HTTP returns a plain client that reaches the bridge, and the start of its URLs.
func (b *Bridge) HTTP() (*http.Client, string) {
	transport, base := &http.Transport{DialContext: b.dial}, "http://localhost"
	if b.Pod {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(b.Credentials.CA)
		// The default key exchange is slow under the race detector.
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, CurvePreferences: []tls.CurveID{tls.CurveP256}}
		base = "https://localhost"
	}
	b.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}, base
}

// Dial opens a connection and sends nothing.
func (b *Bridge) Dial() *Raw {
	b.t.Helper()
	r := &Raw{t: b.t}
	web, base := b.HTTP()
	var err error
	r.Conn, _, err = websocket.Dial(Context(b.t), base+protocol.PathAttach, &websocket.DialOptions{HTTPClient: web})
	Must(b.t, err)
	r.Conn.SetReadLimit(protocol.MaxMessageBytes)
	b.t.Cleanup(func() { _ = r.Conn.CloseNow() })
	return r
}

// Greet opens a connection that the bridge must welcome.
func (b *Bridge) Greet(hello protocol.Hello) (*Raw, *protocol.Welcome) {
	b.t.Helper()
	r := b.Dial()
	r.Send(&hello)
	answer := r.Read()
	welcome, ok := answer.(*protocol.Welcome)
	if !ok {
		b.t.Fatalf("hello was answered with %s", toJSON(answer))
	}
	return r, welcome
}

// Send sends a message.
func (r *Raw) Send(message protocol.Message) {
	r.t.Helper()
	data, err := protocol.Marshal(message)
	Must(r.t, err)
	r.SendText(string(data))
}

// SendText sends any text as one message.
func (r *Raw) SendText(text string) {
	r.t.Helper()
	Must(r.t, r.Conn.Write(Context(r.t), websocket.MessageText, []byte(text)))
}

// ReadText returns the next message as it was sent.
func (r *Raw) ReadText() []byte {
	r.t.Helper()
	_, data, err := r.Conn.Read(Context(r.t))
	Must(r.t, err)
	return data
}

// Read returns the next message.
func (r *Raw) Read() protocol.Message {
	r.t.Helper()
	message, err := protocol.Unmarshal(r.ReadText())
	Must(r.t, err)
	return message
}

// Answer returns the next message that is not a record.
func (r *Raw) Answer() protocol.Message {
	r.t.Helper()
	for {
		message := r.Read()
		if _, isRecord := message.(*protocol.Record); !isRecord {
			return message
		}
	}
}

// Refusal returns the next answer, which must be an error with code.
func (r *Raw) Refusal(code protocol.Code) protocol.Error {
	r.t.Helper()
	answer := r.Answer()
	refusal, ok := answer.(*protocol.Error)
	if !ok || refusal.Code != code {
		r.t.Fatalf("got the %s %.500s; want the refusal %s", answer.Op(), toJSON(answer), code)
	}
	return *refusal
}
