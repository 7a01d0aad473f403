//go:build linux

package node

import (
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestAnotherClustersHostCannotBeClaimed(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	assert.NilError(t, m.converge(web(m)))
	m.write("records/cluster", "theirs\n")
	assert.ErrorContains(t, Claim{UID: "ours"}.Acquire(t.Context(), m), "another slipway cluster has claimed this host")
	assert.NilError(t, Claim{UID: "theirs"}.Acquire(t.Context(), m))
	assert.Equal(t, m.read("records/cluster"), "theirs\n")
}

func TestPackagesUseTheProxyAndOnlyNewOnesAreNoted(t *testing.T) {
	m := machine{t: t, root: t.TempDir()}
	assert.NilError(t, os.Mkdir(m.path("bin"), 0o755))
	for name, script := range map[string]string{
		"apt-get": `echo "$https_proxy $no_proxy" >"$ROOT/proxy"; echo "$*" >>"$ROOT/arguments"; printf 'installed %s\n' nftables libnftnl theirs >>"$ROOT/installed"
			printf 'Selecting previously unselected package %s.\r\n' libnftnl:amd64 libjansson4.1 nftables`,
		"dpkg-query": `cat "$ROOT/installed"`,
	} {
		assert.NilError(t, os.WriteFile(m.path("bin/"+name), []byte("#!/bin/sh\n"+script), 0o755))
	}
	t.Setenv("PATH", m.path("bin")+":"+os.Getenv("PATH"))
	m.write("installed", "installed kmod\n")
	packages := Packages{Names: []string{"kmod", "nftables"}, Proxy: "http://me:CANARY$1@proxy.test", NoProxy: []string{"a", "b"}}
	assert.NilError(t, packages.Install(t.Context(), m))
	assert.Equal(t, m.read("proxy"), packages.Proxy+" a,b\n")
	assert.Assert(t, !strings.Contains(m.read("arguments"), "CANARY"))
	assert.Equal(t, m.read("records/added"), "package nftables\npackage libnftnl\npackage libjansson4.1\npackage nftables\n")
}
