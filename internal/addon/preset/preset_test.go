package preset

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/golden"

	"slipway/internal/addon/helm"
	"slipway/internal/config"
	"slipway/internal/kubeobj"
	"slipway/internal/registry"
)

const (
	token  = "hunter2"
	pools  = "pools: [{name: cp, roles: [control-plane, etcd], count: 3}, {name: work, roles: [worker]}]\n"
	clouds = "addons: [{name: ccm, preset: ccm}, {name: csi, preset: csi}]\n"
)

func wired(t *testing.T, file string) Cluster {
	cfg, err := config.Parse([]byte("apiVersion: slipway/v1\nname: demo\n"+file), config.Source{Name: "test", Dir: t.TempDir()})
	assert.NilError(t, err)
	return Cluster{
		Config: cfg, Helm: helm.Env{Kubernetes: "1.34.3"}, Cloud: registry.CloudCharts(cfg),
		Secret: func(config.Secret) string { return token }, Token: func(string) string { return token },
	}
}

func describe(t *testing.T, c Cluster, preset string) string {
	a, r := c.Addon(config.Addon{Name: "any", Preset: preset}), c.recipe(preset)
	shown, err := a.Chart.Values()
	assert.NilError(t, err)
	text := fmt.Sprintf("=== %s: %s from %s\n%s, essential %t, spares %t, definitions %q, images %v\n%s",
		preset, a.Title, r.repo, a.Chart.Release().Title(), a.Essential, a.KeepShared, r.definitions, a.Images, shown)
	if r.objects != nil {
		text += "---\n" + a.YAML(r.objects)
	}
	assert.Check(t, !strings.Contains(text, token) && !strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(token))), text)
	return text
}

func TestWiring(t *testing.T) {
	for name, c := range map[string]struct{ file, presets string }{
		"local":   {"provider: {local: {}}\nnetwork: {pods: 10.32.0.0/16, domain: demo.internal}", "flannel cilium calico metrics-server cert-manager kured gatekeeper"},
		"hetzner": {"provider: {hetzner: {location: fsn1}}\n" + pools + clouds, "ccm csi cilium"},
		"linode":  {"provider: {linode: {region: us-ord}}\n" + pools + clouds, "ccm csi"},
		"aws":     {"provider: {aws: {region: eu-west-1}}\n" + pools + clouds, "ccm csi"},
	} {
		t.Run(name, func(t *testing.T) {
			var got strings.Builder
			for preset := range strings.FieldsSeq(c.presets) {
				got.WriteString(describe(t, wired(t, c.file), preset))
			}
			golden.Assert(t, got.String(), name+".golden")
		})
	}
}

func TestTheFileOverridesAPreset(t *testing.T) {
	c := wired(t, "provider: {local: {}}\nnetwork: {cni: calico}\naddons: [{name: net, preset: calico, version: 3.33.0, values: {goldmane: {key: {env: KEY}}, whisker: {enabled: true}}}]")
	a := c.Addon(c.Config.Addons[0])
	shown, err := a.Chart.Values()
	assert.NilError(t, err)
	for _, part := range []string{"apiServer:\n  enabled: false\n", "goldmane:\n  enabled: false\n  key: (masked)\n", "whisker:\n  enabled: true\n"} {
		assert.Check(t, cmp.Contains(shown, part))
	}
	assert.Check(t, cmp.Contains(a.Images, "quay.io/calico/node:v3.33.0"))
}

func TestPresetsFollowOtherKeys(t *testing.T) {
	for _, c := range []struct{ file, preset, want string }{
		{"provider: {local: {}}\nupdates: {rebootsPaused: true}", "kured", "dsAnnotations:"},
		{"provider: {linode: {region: us-ord, existingNetwork: '42'}}\n" + pools, "ccm", `vpcIDs: "42"`},
		{"provider: {linode: {region: us-ord, existingNetwork: own}}\n" + pools, "ccm", "region: us-ord\nvpcNames: own\n"},
	} {
		assert.Check(t, cmp.Contains(describe(t, wired(t, c.file), c.preset), c.want))
	}
}

func TestHetznersPresetsShareOneSecret(t *testing.T) {
	c := wired(t, "provider: {hetzner: {location: fsn1, existingNetwork: own}}\n"+pools)
	assert.DeepEqual(t, c.controller().objects, c.storage().objects)
	assert.DeepEqual(t, c.storage().objects[0].Object["data"], values{"token": "aHVudGVyMg==", "network": "b3du"})
}

func TestPatchesChangeOnlyTheirWorkload(t *testing.T) {
	c := wired(t, "provider: {aws: {region: eu-west-1}}\n"+pools)
	for _, p := range []struct{ preset, kind, name, added string }{
		{"csi", "Deployment", "ebs-csi-controller", "hostNetwork: true"},
		{"csi", "Deployment", "other", ""},
		{"flannel", "DaemonSet", "kube-flannel-ds", "- name: OWN\n        - name: FLANNELD_IFACE"},
		{"flannel", "Deployment", "other", ""},
	} {
		objects, err := kubeobj.Decode(fmt.Appendf(nil, "{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {template: {spec: {containers: [{env: [{name: OWN}]}]}}}}", p.kind, p.name))
		assert.NilError(t, err)
		before := kubeobj.Mask{}.YAML(objects[0])
		c.recipe(p.preset).patch(objects[0])
		after := kubeobj.Mask{}.YAML(objects[0])
		assert.Check(t, (after == before) == (p.added == "") && strings.Contains(after, p.added), after)
	}
}

func TestEveryPresetOfTheSchemaHasARecipe(t *testing.T) {
	type schema struct {
		Enum       []string
		Properties map[string]schema
		Items      *schema
	}
	data, err := config.Schema()
	assert.NilError(t, err)
	var root schema
	assert.NilError(t, json.Unmarshal(data, &root))
	inSchema := root.Properties["addons"].Items.Properties["preset"].Enum
	assert.DeepEqual(t, slices.Sorted(maps.Keys(recipes)), slices.Sorted(slices.Values(inSchema)))
}
