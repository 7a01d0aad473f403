//go:build e2e

package harness

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"gotest.tools/v3/assert"
)

// OutsideName is the name that a Resolver knows. It is the one that slipway check asks for.
const OutsideName = "registry.k8s.io"

// Gateway is an open fleet's router, and its hosts' DNS server. It has no route to any pod.
func (f *Fleet) Gateway() string { return f.Bastion.Address }

// OutsideServer returns the URL of a server at the Gateway, which answers with its client's address.
func (f *Fleet) OutsideServer(t testing.TB) string {
	t.Helper()
	server := f.server(t, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client, _, _ := net.SplitHostPort(r.RemoteAddr)
		_, _ = io.WriteString(w, client)
	}))
	server.Start()
	return server.URL
}

// Resolver is a DNS server that knows only OutsideName.
type Resolver struct {
	Address string
	conn    net.PacketConn
}

// Resolver starts one at that place of an open fleet's subnet, where the Gateway is 1.
func (f *Fleet) Resolver(t testing.TB, n int, answer netip.Addr) *Resolver {
	t.Helper()
	bridge, err := bridgeOf(f.inner)
	assert.NilError(t, err)
	r := &Resolver{Address: place(f.Subnet, n)}
	f.Run(t, "ip", "address", "replace", netip.PrefixFrom(netip.MustParseAddr(r.Address), f.Subnet.Bits()).String(), "dev", bridge).OK(t)
	r.conn, err = net.ListenPacket("udp4", net.JoinHostPort(r.Address, "53"))
	assert.NilError(t, err)
	t.Cleanup(r.Stop)
	go r.serve(answer)
	return r
}

// Stop closes its port.
func (r *Resolver) Stop() { _ = r.conn.Close() }

func (r *Resolver) serve(answer netip.Addr) {
	packet := make([]byte, 4096)
	for {
		size, client, err := r.conn.ReadFrom(packet)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:size]) != nil || len(query.Questions) != 1 {
			continue
		}
		if reply, err := replyTo(query, answer).Pack(); err == nil {
			_, _ = r.conn.WriteTo(reply, client)
		}
	}
}

func replyTo(query dnsmessage.Message, answer netip.Addr) *dnsmessage.Message {
	question := query.Questions[0]
	reply := &dnsmessage.Message{
		Header:    dnsmessage.Header{ID: query.ID, Response: true, RecursionDesired: true, RecursionAvailable: true},
		Questions: query.Questions,
	}
	switch {
	case question.Name.String() != OutsideName+".":
		reply.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: 1},
			Body:   &dnsmessage.AResource{A: answer.As4()},
		}}
	}
	return reply
}
