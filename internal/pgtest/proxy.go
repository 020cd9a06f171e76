//go:build unix

package pgtest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// Proxy is a network path to a server, on loopback, that can be made to fail.
type Proxy struct {
	t     T
	proxy *toxiproxy.Proxy
}

func (s *Server) address() string { return fmt.Sprint("127.0.0.1:", s.Port) }

// Proxy starts a path to the server.
func (s *Server) Proxy(t T) *Proxy {
	t.Helper()
	api := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	port, err := freePort()
	Must(t, err)
	p := &Proxy{t, toxiproxy.NewProxy(api, "path", fmt.Sprint("127.0.0.1:", port), s.address())}
	Must(t, p.proxy.Start())
	t.Cleanup(p.proxy.Stop)
	return p
}

// URL reaches db by this path, and gives up on a dead one in seconds.
func (p *Proxy) URL(db *DB) string {
	return strings.Replace(db.URL(), db.Server.address(), p.proxy.Listen, 1) + "&connect_timeout=2"
}

// Cut closes every connection, and sends new ones to a server.
func (p *Proxy) Cut(to *Server) {
	p.t.Helper()
	p.proxy.Stop()
	p.proxy.Upstream = to.address()
	Must(p.t, p.proxy.Start())
}

// Stall swallows what one side sends, and keeps the connections open, until Heal.
func (p *Proxy) Stall(fromServer bool) {
	p.t.Helper()
	p.add("timeout", fromServer, `"timeout": 0`)
}

// Delay holds back the server's answers.
func (p *Proxy) Delay(by time.Duration) {
	p.t.Helper()
	p.add("latency", true, fmt.Sprint(`"latency": `, by.Milliseconds()))
}

func (p *Proxy) add(kind string, fromServer bool, attributes string) {
	p.t.Helper()
	stream := map[bool]string{false: "upstream", true: "downstream"}[fromServer]
	_, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": %q, "stream": %q, "attributes": {%s}}`, kind, stream, attributes)))
	Must(p.t, err)
}

// Heal ends stalls and delays.
func (p *Proxy) Heal() { p.proxy.Toxics.ResetToxics(context.Background()) }
