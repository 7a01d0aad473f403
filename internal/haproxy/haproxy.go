// Package haproxy configures HAProxy to stand in front of API servers.
package haproxy

import (
	"fmt"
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
