package base_test

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/distro/base"
	"slipway/internal/distro/distrotest"
	"slipway/internal/node"
)

func TestContainerdImportsDropInsOnlyWhereThereAreSome(t *testing.T) {
	for name, test := range map[string]struct {
		poolFile     string
		onHost, want bool
	}{
		"none":        {poolFile: "/etc/motd"},
		"on the host": {poolFile: "/etc/motd", onHost: true, want: true},
		"in the pool": {poolFile: base.ContainerdDropIns + "/own.toml", want: true},
	} {
		t.Run(name, func(t *testing.T) {
			c := distrotest.Describe(t, "pools: [{name: all, roles: [control-plane, etcd, worker], files: [{path: "+test.poolFile+", content: text}]}]")
			c.Nodes[0].Facts.ContainerdDropIns = test.onHost

			files := base.Containerd(c, c.Nodes[0]).Files

			config := files[slices.IndexFunc(files, func(f node.File) bool { return f.Path == base.ContainerdConfigPath })]
			assert.Equal(t, strings.Contains(string(config.Content), "imports = "), test.want)
		})
	}
}
