package artifact

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestOrigin(t *testing.T) {
	for name, want := range map[string][2]string{
		"kubelet":    {kubeletPath, ""},
		"etcdctl":    {etcdPath, "etcd-v3.6.5-linux-amd64/etcdctl"},
		"crictl":     {crictlPath, "crictl"},
		"cni/bridge": {"/github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-amd64-v1.9.1.tgz", "bridge"},
		ProxyImage:   {},
		"unknown":    {},
	} {
		url, member := Origin(amd64(name))
		assert.Equal(t, [2]string{strings.TrimPrefix(url, "https:/"), member}, want, name)
	}
}
