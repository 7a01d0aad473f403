// Package haproxy configures HAProxy to stand in front of API servers.
package haproxy

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Config passes TCP through to whichever API servers are ready. A stopped machine sends no reset,
// so its connections are cut for it, and clients move on at once.
func Config(bind string, servers []string) string {
	var b strings.Builder
	fmt.Fprintf(&b, `global
  maxconn 4000
  nbthread 1
defaults
  mode tcp
  timeout connect 1s
  timeout check 3s
  timeout client 4h
  timeout server 4h
  retries 4
  option redispatch 1
listen api
  bind %s
  balance leastconn
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 1s fastinter 500ms downinter 500ms fall 2 rise 1 on-marked-down shutdown-sessions
`, bind)
	for i, server := range servers {
		fmt.Fprintf(&b, "  server api-%d %s\n", i+1, server)
	}
	return b.String()
}

// WithJoinPorts is Config, and also passes those ports to the same hosts. API servers that come with such ports
// refuse anonymous requests, so 401 counts as ready.
func WithJoinPorts(bind string, servers []string, ports []int) string {
	var b strings.Builder
	b.WriteString(Config(bind, servers))
	if len(ports) > 0 {
		b.WriteString("  http-check expect status 200,401\n")
	}
	for _, port := range ports {
		fmt.Fprintf(&b, `listen join-%d
  bind %s
  balance leastconn
  default-server check inter 1s fastinter 500ms downinter 500ms fall 2 rise 1 on-marked-down shutdown-sessions
`, port, onPort(bind, port))
		for i, server := range servers {
			fmt.Fprintf(&b, "  server join-%d %s\n", i+1, onPort(server, port))
		}
	}
	return b.String()
}

func onPort(address string, port int) string {
	host, _, _ := net.SplitHostPort(address)
	return net.JoinHostPort(host, strconv.Itoa(port))
}
