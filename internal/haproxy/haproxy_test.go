package haproxy

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestWithJoinPorts(t *testing.T) {
	servers := []string{"192.0.2.1:6443", "192.0.2.2:6443"}
	api := Config(":6443", servers)
	assert.Equal(t, WithJoinPorts(":6443", servers, nil), api)
	assert.Equal(t, WithJoinPorts(":6443", servers, []int{9345}), api+`  http-check expect status 200,401
listen join-9345
  bind :9345
  balance leastconn
  default-server check inter 1s fastinter 500ms downinter 500ms fall 2 rise 1 on-marked-down shutdown-sessions
  server join-1 192.0.2.1:9345
  server join-2 192.0.2.2:9345
`)
}
