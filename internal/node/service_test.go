package node

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestOnlyPartsThatArePodsAreListedAsPods(t *testing.T) {
	s := Service{Name: "server", Unit: "server.service", Parts: map[string]Part{
		"kubelet":        {},
		"kube-apiserver": {Probe: "https://api"},
		"etcd":           {Probe: "http://etcd", Pod: true},
	}}
	assert.DeepEqual(t, s.Pods(), []*Service{{Name: "etcd", Probe: "http://etcd"}})
	assert.DeepEqual(t, s.Probes(), []string{"http://etcd", "https://api"})
}
