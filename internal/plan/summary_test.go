package plan

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
)

func TestSummary(t *testing.T) {
	p := &Plan{Headline: "Does much", Versions: []VersionChange{{"Kubernetes", "1.33.4", "1.34.3"}, {"chart", "", "2.0.0"}}}
	assert.Check(t, p.Summary() == nil, "an empty plan changes nothing")

	p.Add(
		Step{Node: "b", Effect: Effect{"Restarts", "etcd"}},
		Step{Effect: Effect{"Updates", "add-on shop"}},
		Step{Node: "b", Effect: Effect{"Restarts", "kubelet"}},
		Step{Node: "a", Effect: Effect{"Restarts", "kubelet"}},
		Step{Node: "a", Effect: Effect{"Restarts", "kube-proxy"}},
		Step{Node: "b", Effect: Effect{"Restarts", "kube-proxy"}},
		Step{Node: "c", Effect: Effect{Verb: "Adds"}},
		Step{Node: "c", Effect: Effect{Verb: "Adds"}},
		Step{Node: "d"},
	)
	for n := range maxNamedNodes + 1 {
		p.Add(Step{Node: fmt.Sprint("w-", n), Effect: Effect{Verb: "Drains"}})
	}
	assert.DeepEqual(t, p.Summary(), []string{
		"Does much", "Kubernetes 1.33.4 -> 1.34.3", "chart 2.0.0", "Adds c", "Drains 13 nodes",
		"Restarts etcd on b", "Restarts kubelet, kube-proxy on a, b", "Updates add-on shop",
	})
}
