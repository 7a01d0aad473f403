package kube

import (
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"slipway/internal/kubeobj"
)

func TestJudge(t *testing.T) {
	const (
		deployment = "apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1}, "
		available  = "replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, conditions: [{type: Available, status: 'True'}]"
		job        = "apiVersion: batch/v1, kind: Job, "
		claim      = "apiVersion: v1, kind: PersistentVolumeClaim, "
		service    = "apiVersion: apiregistration.k8s.io/v1, kind: APIService, "
		definition = "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, "
		template   = "apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, "
		widget     = "apiVersion: example.com/v1, kind: Widget, "
	)
	for want, objects := range map[string][]string{
		"ready": {
			"apiVersion: v1, kind: ConfigMap",
			deployment + "status: {" + available + "}",
			job + "status: {conditions: [{type: Complete, status: 'True'}]}",
			claim + "status: {phase: Pending}",
			service + "status: {conditions: [{type: Available, status: 'True'}]}",
			definition + "status: {conditions: [{type: Established, status: 'True'}]}",
			template + "status: {created: true}",
			widget + "spec: {}",
			widget + "status: {conditions: fine, phase: 3}",
		},
		"not yet": {
			deployment + "status: {}",
			deployment + "metadata: {generation: 2}, status: {observedGeneration: 1, " + available + "}",
			deployment + "status: {conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]}",
			job + "status: {startTime: '2030-01-01T00:00:00Z', active: 1}",
			claim + "status: {phase: Lost}",
			service + "status: {conditions: [{type: Available, status: 'False', message: no endpoints}]}",
			definition + "status: {}",
			template + "status: {}",
			widget + "status: {conditions: [{type: Ready, status: 'False', message: starting}]}",
			widget + "status: {conditions: [{type: Reconciling, status: 'True', message: starting}]}",
		},
		"never": {
			job + "status: {conditions: [{type: Failed, status: 'True'}]}",
			definition + "status: {conditions: [{type: NamesAccepted, status: 'False', message: taken}]}",
			widget + "status: {conditions: [{type: Stalled, status: 'True', message: wrong}]}",
		},
	} {
		for _, fields := range objects {
			got := "ready"
			if trouble, lasting := judge(served(t, fields)); trouble != "" {
				got = map[bool]string{false: "not yet", true: "never"}[lasting]
			}
			assert.Check(t, cmp.Equal(got, want), fields)
		}
	}
}

func TestLingeringNamesWhatHoldsAnObjectBack(t *testing.T) {
	assert.Error(t, Lingering(served(t, "kind: Namespace, metadata: {name: a, finalizers: [b, c]}, status: {conditions: [{type: NamespaceFinalizersRemaining, status: 'True', message: d remains}]}")),
		"Namespace a is still there, with the finalizers b, c: d remains")
}

// served reads the fields of a flow mapping with the types that they have in a server's answer.
func served(t *testing.T, fields string) kubeobj.Object {
	object := &unstructured.Unstructured{}
	assert.NilError(t, utilyaml.Unmarshal([]byte("{"+fields+"}"), &object.Object))
	return object
}
