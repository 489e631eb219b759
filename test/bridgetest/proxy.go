package bridgetest

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// Proxy is a faulty network in front of a bridge. Its address stays the same when the bridge restarts.
// A fault hits the connections that are open; later ones work.
type Proxy struct {
	// Address is HOST:PORT on loopback, and URL is for a client.
	Address, URL string

	bridge  *Bridge
	bytesUp atomic.Int64
	workers sync.WaitGroup

	mu    sync.Mutex
	links []*proxyLink
	down  bool
}

type proxyLink struct {
	near, far          net.Conn
	dropsUp, dropsDown atomic.Bool
}

// Proxy starts a proxy, which ends with the test.
func (b *Bridge) Proxy() *Proxy {
	b.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(b.t, err)
	p := &Proxy{Address: listener.Addr().String(), bridge: b}
	p.URL = "ws://" + p.Address
	if b.Pod {
		p.URL = "wss://" + p.Address
	}
	p.workers.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			p.connect(near)
		}
	})
	b.t.Cleanup(func() {
		_ = listener.Close()
		p.SetDown(true)
		p.workers.Wait()
	})
	return p
}

// Client returns a client with the writer's token that goes through the proxy.
func (p *Proxy) Client() *client.Client {
	p.bridge.t.Helper()
	return p.bridge.clientVia(WriterToken, func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", p.Address)
	})
}

// Secret returns the data of a Pod's NAME-writer or NAME-observer Secret, with the proxy's URL.
func (p *Proxy) Secret(token string) map[string][]byte {
	return map[string][]byte{
		protocol.SecretKeyURL: []byte(p.URL), protocol.SecretKeyToken: []byte(token), protocol.SecretKeyCA: p.bridge.Credentials.CA,
	}
}

// Cut closes the connections.
func (p *Proxy) Cut() { p.each((*proxyLink).close) }

// SetDown closes the connections, and each new one for as long as the proxy is down.
func (p *Proxy) SetDown(down bool) {
	p.mu.Lock()
	p.down = down
	p.mu.Unlock()
	if down {
		p.Cut()
	}
}

// BlackHole swallows all that either side sends, its hanging up too.
func (p *Proxy) BlackHole() {
	p.each(func(l *proxyLink) { l.dropsUp.Store(true); l.dropsDown.Store(true) })
}

// DropAnswers swallows what the bridge sends.
func (p *Proxy) DropAnswers() { p.each(func(l *proxyLink) { l.dropsDown.Store(true) }) }

// BytesUp counts what clients have sent.
func (p *Proxy) BytesUp() int64 { return p.bytesUp.Load() }

func (p *Proxy) each(do func(*proxyLink)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, link := range p.links {
		do(link)
	}
}

func (p *Proxy) connect(near net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down {
		_ = near.Close()
		return
	}
	far, err := p.bridge.dial(context.Background(), "", "")
	if err != nil {
		_ = near.Close()
		return
	}
	link := &proxyLink{near: near, far: far}
	p.links = append(p.links, link)
	p.workers.Go(func() { p.forward(link, near, far, &link.dropsUp) })
	p.workers.Go(func() { p.forward(link, far, near, &link.dropsDown) })
}

func (p *Proxy) forward(link *proxyLink, from, to net.Conn, drops *atomic.Bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if from == link.near {
			p.bytesUp.Add(int64(n))
		}
		if drops.Load() {
			if err != nil {
				return
			}
			continue
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			link.close()
			return
		}
	}
}

func (l *proxyLink) close() {
	_ = l.near.Close()
	_ = l.far.Close()
}
