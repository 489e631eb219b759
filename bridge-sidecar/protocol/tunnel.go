package protocol

import (
	"net/http"
	"regexp"
	"time"
)

// The tunnel carries HTTP calls from the pod to URLs that only the writer can reach, such as its MCP servers.
// The writer lists their names in Hello.Tunnel, and keeps the URLs to itself. No part of a call is journaled.

// Limits of the tunnel.
const (
	// MaxTunnelNames bounds Hello.Tunnel. Pi keeps one call open to each server, so it is well below MaxTunnelCalls.
	MaxTunnelNames = 16
	// MaxTunnelCalls bounds the calls in flight.
	MaxTunnelCalls = 32
	// MaxTunnelBodyBytes bounds a request's body. A response may have any length.
	MaxTunnelBodyBytes = 4 << 20
	// MaxTunnelHeaderBytes bounds the headers of a request, and those of a response.
	MaxTunnelHeaderBytes = 16 << 10
	// TunnelPieceBytes bounds TunnelResponse.Data.
	TunnelPieceBytes = 32 << 10
	// TunnelWindow is how many pieces of a response may be without their TunnelCredit.
	TunnelWindow = 8
	// TunnelGrace is how long a call waits for a writer that may be reconnecting.
	TunnelGrace = 2 * time.Second
	// TunnelReceiptTimeout is how long the writer has to send its first TunnelResponse.
	TunnelReceiptTimeout = 10 * time.Second
	// TunnelSlowRate, in bytes a second, adds the time that the request's body may take to reach the writer.
	TunnelSlowRate = 64 << 10
)

var tunnelName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// CheckTunnel refuses names that Hello.Tunnel can't have.
func CheckTunnel(names []string) error {
	if len(names) > MaxTunnelNames {
		return Errorf(CodeTooLarge, "the tunnel has %d names; the limit is %d", len(names), MaxTunnelNames)
	}
	for _, name := range names {
		if !tunnelName.MatchString(name) {
			return Errorf(CodeBadRequest, `the tunnel's name %.80q must be 1 to 64 letters, digits, "_" or "-"`, name)
		}
	}
	return nil
}

// TunnelRequest asks the writer to call the URL that it has for Name. ID is unique on the connection.
type TunnelRequest struct {
	ID      uint64      `json:"id"`
	Name    string      `json:"name"`
	Method  string      `json:"method"`
	Headers http.Header `json:"headers,omitempty"`
	Body    []byte      `json:"body,omitempty"`
}

// TunnelResponse is one step of the writer's answer. The steps are a receipt with only the ID, Status and Headers,
// any pieces of Data, and End. An Error takes the place of all that is left.
type TunnelResponse struct {
	ID      uint64      `json:"id"`
	Status  int         `json:"status,omitempty"`
	Headers http.Header `json:"headers,omitempty"`
	Data    []byte      `json:"data,omitempty"`
	End     bool        `json:"end,omitempty"`
	Error   string      `json:"error,omitempty"`
}

// TunnelCredit says that the bridge has passed on one piece of a response.
type TunnelCredit struct {
	ID uint64 `json:"id"`
}

// TunnelCancel says that nobody waits for the rest of a response.
type TunnelCancel struct {
	ID uint64 `json:"id"`
}

// Op implements Message.
func (*TunnelRequest) Op() string { return "tunnel_request" }

// Op implements Message.
func (*TunnelResponse) Op() string { return "tunnel_response" }

// Op implements Message.
func (*TunnelCredit) Op() string { return "tunnel_credit" }

// Op implements Message.
func (*TunnelCancel) Op() string { return "tunnel_cancel" }

// IsTunnelMethod reports whether the tunnel carries an HTTP method. These are the ones that MCP uses.
func IsTunnelMethod(method string) bool {
	return method == http.MethodGet || method == http.MethodPost || method == http.MethodDelete
}

// TunnelHeaders returns the headers that pass through the tunnel: all but those about one connection.
func TunnelHeaders(given http.Header) http.Header {
	passed := http.Header{}
	for name, values := range given {
		passed[http.CanonicalHeaderKey(name)] = values
	}
	for _, name := range []string{"Host", "Connection", "Keep-Alive", "Upgrade", "Expect", "Te", "Trailer", "Transfer-Encoding", "Content-Length"} {
		passed.Del(name)
	}
	return passed
}
