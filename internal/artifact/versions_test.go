package artifact

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/golden"
)

func TestEveryMinorHasValidDocumentedDefaults(t *testing.T) {
	manual, err := os.ReadFile("../../docs/artifacts.md")
	assert.NilError(t, err)
	for minor := 31; minor <= 37; minor++ {
		v := Defaults(Versions{Kubernetes: fmt.Sprintf("1.%d", minor)})
		assert.Equal(t, Minor(v.Kubernetes), fmt.Sprintf("1.%d", minor))
		assert.Equal(t, Defaults(v), v)
		assert.Assert(t, is.Len(v.Warnings(), 0))
		row := strings.Join([]string{Minor(v.Kubernetes), v.Etcd, v.Containerd, v.Runc, v.CNI, v.Crictl, v.CoreDNS, v.Pause}, " | ")
		assert.Assert(t, strings.Contains(string(manual), "| "+row+" |"), "the manual lacks the row %s", row)
	}
}

func TestDefaultsKeepWhatIsGiven(t *testing.T) {
	assert.Equal(t, Defaults(Versions{}), Defaults(Versions{Kubernetes: "1.37"}))
	got := Defaults(Versions{Kubernetes: "v1.36.1", Etcd: "3.5", Containerd: "2.2.9", Runc: "1.2", Pause: "3.10"})
	assert.Equal(t, got, Versions{
		Kubernetes: "1.36.1", Etcd: "3.5.37", Containerd: "2.2.9", Runc: "1.2.0", CNI: "1.9.1", Crictl: "1.36.0",
		CoreDNS: "1.14.2", Pause: "3.10", Busybox: "1.37.0", HAProxy: "3.2.26",
	})
}

func TestWarnings(t *testing.T) {
	for given, want := range map[Versions]string{
		{Kubernetes: "1.34", Containerd: "1.7.28"}: "",
		{Kubernetes: "1.34", Containerd: "2.3.0"}:  "",
		{Kubernetes: "1.34", Containerd: "1.7.24"}: "containerd 1.7.24 is older than upstream advises for Kubernetes 1.34 (1.6.39+, 1.7.28+, 2.0.6+, 2.1.3+)",
		{Kubernetes: "1.35", Containerd: "2.0.7"}:  "containerd 2.0.7 is older than upstream advises for Kubernetes 1.35 (1.7.28+, 2.1.5+, 2.2.0+)",
		{Kubernetes: "1.40.1"}:                     "Kubernetes 1.40.1 is not a minor that this slipway knows; its components default to those of 1.37",
	} {
		assert.Equal(t, strings.Join(Defaults(given).Warnings(), "\n"), want)
	}
}

// The node image's version is in the golden file because changing it outdates every bundle.
func TestAll(t *testing.T) {
	var all strings.Builder
	for _, ref := range published().All("arm64") {
		fmt.Fprintln(&all, strings.TrimSpace(ref.String()+" "+ref.Image()))
	}
	golden.Assert(t, all.String(), "all.golden")
}

func TestNodeContainerfile(t *testing.T) {
	golden.AssertBytes(t, NodeContainerfile(), "Containerfile.golden")
}
