package config_test

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/fail"
)

func TestHintsFitTheFile(t *testing.T) {
	const (
		ssh     = "provider: {ssh: {}}\n"
		local   = "provider: {local: {}}\n"
		hetzner = "provider: {hetzner: {location: fsn1}}\n"
		pool    = "pools: [{name: a, roles: [control-plane, etcd], "
	)
	for _, test := range [][2]string{
		{ssh + pool + "hosts: [{address: a, labels: {a: b}}]}]", "it belongs under pools[0]"},
		{ssh + pool + "hosts: [{address: a, bastion: {address: b}}]}]", "it belongs under provider.ssh"},
		{ssh + pool + "hosts: [{address: a, private_address: 10.0.0.1}]}]", `did you mean "privateAddress"?`},
		{ssh + pool + "hosts: [{address: a, naem: b}]}]", `did you mean "name"?`},
		{ssh + pool + "hosts: [{address: a, host: b}]}]", "use name, address, privateAddress, user, port, key or hostKey"},
		{ssh + pool + "hosts: [{address: a, image: debian}]}]", "use name, address, privateAddress, user, port, key or hostKey"},
		{ssh + pool + "hosts: [{address: a}], user: ops}]", "it belongs under pools[0].hosts[]"},
		{ssh + pool + "hosts: [{address: a}], typ: big}]", "use name, roles, count, hosts, hostsFrom, labels, taints or files"},
		{local + pool + "user: ops}]", "use name, roles, count, labels, taints or files"},
		{local + pool + "version: 1.34}]", "it belongs under kubernetes"},
		{local + pool + "maxPods: 10}]", "it belongs under kubernetes.kubelet"},
		{hetzner + pool + "sshKeys: []}]", "it belongs under provider.hetzner"},
		{hetzner + "location: fsn1", "use apiVersion, name,"},
		{local + "state: {s3: {bucket: abc}, region: eu-west-1}", "it belongs under state.s3"},
		{local + "region: eu-west-1", "use apiVersion, name,"},
		{local + "kind: Cluster", "use apiVersion, name,"},
		{local + "address: 10.0.0.1", "use apiVersion, name,"},
		{local + "ingress: traefik", "use apiVersion, name,"},
		{local + "ingress: traefik\nkubernetes: {distribution: rke2}", "it belongs under kubernetes"},
		{local + "pki: {count: 1}", "use algorithm,"},
		{local + "pki: {name: a}", "use algorithm,"},
		{local + "pki: {pods: [a]}", "use algorithm,"},
		{"provider: {kubeconfig: {}}\nworkers: 3", "use apiVersion, name, provider, artifacts, addons, gitops or state"},
	} {
		_, err := parse("apiVersion: slipway/v1\nname: demo\n" + test[0])
		_, hint, _ := strings.Cut(problems(t, err), `"; `)
		assert.Check(t, strings.HasPrefix(hint, test[1]) && !strings.Contains(hint, "\n"), "%s\ngave %s", test[0], hint)
	}
}

func TestAnotherToolsFileIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"apiVersion: k0sctl.k0sproject.io/v1beta1\nkind: Cluster\nspec: {hosts: []}":                "a k0sctl file",
		"apiVersion: kubeone.k8c.io/v1beta2\nkind: KubeOneCluster\nname: a\ncloudProvider: {}":      "a KubeOne manifest",
		"apiVersion: kops.k8s.io/v1alpha2\nkind: Cluster\n---\napiVersion: kops.k8s.io/v1alpha2":    "a kOps manifest",
		"kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnodes: [{role: worker}]":                "a kind configuration",
		"---\napiVersion: kubeadm.k8s.io/v1beta4\nkind: InitConfiguration\n---\nkind: Other":        "a kubeadm configuration",
		"apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig":                                       "an eksctl file",
		"apiVersion: v1\nkind: Secret\nstringData: {a: CANARY}\n---\napiVersion: v1\nkind: Service": "a Kubernetes manifest",
		"apiVersion: v1\nkind: Config\nclusters: []\ncontexts: []\nusers: [{token: CANARY}]":        "a kubeconfig",
		"nodes: [{address: a, user: b, role: [etcd]}]\nnetwork: {plugin: canal}":                    "an RKE cluster.yml",
		"token: CANARY\ntls-san: [a]":                                     "an RKE2 or K3s config.yaml",
		"version: v1alpha1\nmachine: {token: CANARY}\ncluster: {}":        "a Talos machine configuration",
		"all:\n  children: {kube_node: {}}":                               "an Ansible inventory",
		"# hosts\n[kube_control_plane]\na ansible_host=b\n":               "an Ansible inventory",
		"a ansible_host=b ip=c\n\n[etcd]\na\n":                            "an Ansible inventory",
		"resource \"hcloud_server\" \"a\" {\n  name = \"a\"\n}":           "a Terraform configuration",
		`{"a": {"sensitive": true, "type": "string", "value": "CANARY"}}`: "a set of Terraform outputs",
	} {
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
			_, err := parse(saved)
			assert.Assert(t, err != nil)
			assert.Check(t, cmp.Regexp(`^f:1:1: this is `+want+`.*, not a slipway cluster file.*\nnext: .*slipway init.*$`, err.Error()))
			assert.Check(t, !strings.Contains(err.Error(), "CANARY"))
			assert.Equal(t, fail.KindOf(err), fail.Invalid)
		}
	}
}

func TestAClusterFileWithAnotherToolsHeaderIsStillChecked(t *testing.T) {
	_, err := parse("apiVersion: v1\nkind: Cluster\nname: demo\nprovider: {local: {}}")
	assert.ErrorContains(t, err, "must be slipway/v1")
}
