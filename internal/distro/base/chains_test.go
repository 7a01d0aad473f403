package base_test

import (
	"os/exec"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/distro/base"
)

func TestOnlyEmptyEndpointChainsAreSetAside(t *testing.T) {
	inOwnNetwork := func(script string, args ...string) *exec.Cmd {
		return exec.CommandContext(t.Context(), "unshare", append([]string{"--map-root-user", "--net", "sh", "-euc", script, "test"}, args...)...)
	}
	if out, err := inOwnNetwork("nft list tables").CombinedOutput(); err != nil {
		t.Skipf("nft does not run in a network namespace of its own: %v: %s", err, out)
	}
	script, _ := base.SetAsideEmptyChains()
	run := inOwnNetwork(`sh -c "$1" && nft -f - && sh -c "$1" && nft list table ip kube-proxy`, string(script.Content))
	run.Stdin = strings.NewReader(`table ip kube-proxy {
		chain endpoint-A-default/kubernetes/tcp/https__10.0.0.1/6443 {
		}
		chain endpoint-B-x/web/tcp/http__10.0.0.2/80 {
			accept
		}
		chain endpoint-C-x/web/tcp/http__10.0.0.3/80 {
		}
		chain service-D-default/kubernetes/tcp/https {
			goto endpoint-A-default/kubernetes/tcp/https__10.0.0.1/6443
		}
		chain nodeports {
		}
	}
`)
	out, err := run.CombinedOutput()
	assert.NilError(t, err, string(out))
	for _, chain := range []string{`10.0.0.1/6443-\d+`, `10.0.0.2/80`, `10.0.0.3/80-\d+`, `nodeports`} {
		assert.Check(t, cmp.Regexp(`chain \S*`+chain+` \{`, string(out)))
	}
}
