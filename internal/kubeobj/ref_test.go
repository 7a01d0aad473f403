package kubeobj

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestRanksAndWhatHoldsData(t *testing.T) {
	const template = "ConstraintTemplate.templates.gatekeeper.sh"
	holders := []string{template, "Namespace", "CustomResourceDefinition.apiextensions.k8s.io", "PersistentVolumeClaim", "PersistentVolume"}
	for want, kinds := range map[Rank][]string{
		Namespaces:  {"Namespace"},
		Definitions: {"CustomResourceDefinition.apiextensions.k8s.io"},
		Settings:    {"Secret", "Service", "PersistentVolumeClaim", "PersistentVolume", "ClusterRole.rbac.authorization.k8s.io", "StorageClass.storage.k8s.io"},
		Workloads:   {"Pod", "Deployment.apps", "CronJob.batch"},
		Extensions:  {"ValidatingWebhookConfiguration.admissionregistration.k8s.io", "APIService.apiregistration.k8s.io"},
		Custom:      {template, "Namespace.example.com", "Gateway.gateway.networking.k8s.io"},
	} {
		for _, written := range kinds {
			kind, group, _ := strings.Cut(written, ".")
			ref := Ref{Group: group, Kind: kind}
			assert.Check(t, cmp.Equal(ref.Rank(), want), written)
			assert.Check(t, cmp.Equal(ref.HoldsData(), slices.Contains(holders, written)), written)
		}
	}
}

func TestRefsAsAllowRemoveTakesThem(t *testing.T) {
	assert.Equal(t, Namespace("team").String(), "namespace/team")
	assert.Equal(t, Ref{Kind: "PersistentVolumeClaim", Namespace: "team", Name: "data"}.String(), "persistentvolumeclaim/team/data")
}

func TestBuiltInGroupsAreThoseOfClientGo(t *testing.T) {
	var want []string
	for kind := range scheme.Scheme.AllKnownTypes() {
		want = append(want, kind.Group)
	}
	slices.Sort(want)
	assert.DeepEqual(t, builtInGroups, slices.Compact(want))
}
