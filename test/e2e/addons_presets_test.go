//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	corev1 "k8s.io/api/core/v1"

	"slipway/test/harness"
)

// TestPresetCharts renders the projects' own charts, to show that each value reaches the place that it is meant for.
func TestPresetCharts(t *testing.T) {
	runsIn(t, full, needControllers)
	site := harness.NewRepository(t)
	for _, chart := range [][3]string{
		{"flannel", "flannel-io.github.io/flannel", "v0.28.9"},
		{"cilium", "helm.cilium.io", "1.20.1"},
		{"cert-manager", "oci://jetstack/charts", "v1.21.1"},
		{"gatekeeper", "open-policy-agent.github.io/gatekeeper/charts", "3.23.0"},
		{"aws-cloud-controller-manager", "kubernetes.github.io/cloud-provider-aws", "0.0.11"},
		{"aws-ebs-csi-driver", "kubernetes-sigs.github.io/aws-ebs-csi-driver", "2.64.0"},
	} {
		// cert-manager's is a template until its release is built.
		site.Run(t, "sh", "-euc", `cp -r "$1" "$2"; cd "$2"; [ -e Chart.yaml ] || mv Chart.template.yaml Chart.yaml`, "sh", built(t, chart[0]+"-chart"), chart[0]).OK(t)
		site.Publish(t, chart[1], chart[0], chart[2])
	}
	common := "kubernetes: {version: " + kubernetes + "}\nartifacts: {mirror: '" + site.URL + "'}\n"
	expect := func(t *testing.T, c *harness.Cluster, patterns ...string) {
		shown := c.Slipway(t, "plan", "-o", "json").OK(t)
		for _, pattern := range patterns {
			assert.Check(t, cmp.Regexp(pattern, shown)().Success(), "the plan lacks %s", pattern)
		}
	}
	t.Run("flannel, cert-manager and Gatekeeper", func(t *testing.T) {
		c := harness.NewCluster(t, common+`provider: {local: {}}
network: {cni: flannel, pods: 10.50.0.0/16}
addons: [{name: certs, preset: cert-manager, values: {replicaCount: 7}}, {name: policy, preset: gatekeeper}]
`)
		expect(t, c, `Network\\": \\"10.50.0.0/16`, `DaemonSet kube-flannel/kube-flannel-ds`, `FLANNELD_IFACE`, `replicas: 7`,
			`CustomResourceDefinition certificates.cert-manager.io`, `CustomResourceDefinition constrainttemplates.templates.gatekeeper.sh`,
			`Deployment gatekeeper-system/gatekeeper-audit`)
	})
	t.Run("Cilium and AWS", func(t *testing.T) {
		cloud := newAWS(t)
		c := cloud.Cluster(t, common+provider(cloud, "aws", "region: eu-west-1")+"network: {cni: cilium}\naddons: [{name: disks, preset: csi}]\n")
		const image = "cloud-controller-manager:v1.37.0"
		expect(t, c, `ipam: kubernetes`, `DaemonSet kube-system/aws-cloud-controller-manager`, image, `--k8s-tag-cluster-id=`+c.Name,
			`Deployment kube-system/ebs-csi-controller"[^}]*("[^"]*|\})*?hostNetwork: true`, `is-default-class`, `--cloud-provider=external`)
	})
}

// TestCloudController has a pod stand in for the controller, and does the work itself.
func TestCloudController(t *testing.T) {
	runsIn(t, full)
	const uninitialized = "node.cloudprovider.kubernetes.io/uninitialized"
	cloud, site := newHetzner(t), harness.NewRepository(t)
	unpackInto(t, site.User, addonFiles)
	site.Publish(t, "charts.hetzner.cloud", "ccm", "1.35.0")
	c := newOnCloud(t, cloud, provider(cloud, "hetzner", "location: fsn1")+`kubernetes: {version: `+kubernetes+`}
artifacts: {mirror: '`+site.URL+`'}
addons: [{name: cloud, preset: ccm}]
pools:
  - {name: cp, count: 1, roles: [control-plane, etcd, worker]}
`)
	initialise := func(t *testing.T, name string) {
		k := c.Kubectl(t)
		harness.Eventually(t, "the Node", func() error {
			if ready, err := k.Readiness(t); !ready[name] {
				return errors.Join(err, fmt.Errorf("%s is not Ready", name))
			}
			return nil
		})
		node := harness.Get[corev1.Node](t, k, "node", name)
		assert.Check(t, cmp.Equal(node.Spec.ProviderID, "hcloud://"+cloud.Guest(t, c.Name+"-"+name).ID))
		assert.Check(t, cmp.Contains(c.Cmdline(t, name, "kubelet"), "--cloud-provider=external"))
		assert.Check(t, cmp.Equal(node.Annotations["alpha.kubernetes.io/provided-node-ip"], cloud.Guest(t, c.Name+"-"+name).Private.String()))
		k.Run(t, "taint", "node", name, uninitialized+"-").OK(t)
	}
	step := inOrder(t)
	step("create", func(t *testing.T) {
		run := c.Begin(t, "apply", "--yes", "-v")
		run.AwaitStep(t, "done", "addon/cloud")
		initialise(t, "cp-1")
		c.printed.WriteString(run.Wait().Expect(t, 0).Output())
		c.ExpectSettled(t)
	})
	step("add a worker", func(t *testing.T) {
		c.Write(t, harness.File, c.Read(t, harness.File)+"  - {name: work, count: 1, roles: [worker]}\n")
		run := c.Begin(t, "apply", "--yes", "-v")
		run.AwaitStep(t, "done", "node/work-1/kubelet")
		initialise(t, "work-1")
		c.printed.WriteString(run.Wait().Expect(t, 0).Output())
		c.ExpectSettled(t)
	})
	step("check", c.check)
	step("the controller has the token", func(t *testing.T) {
		token := c.Kubectl(t).Run(t, "-n", "kube-system", "exec", "deployment/cloud-controller", "--", "sh", "-c", "echo $token").OK(t)
		assert.Check(t, cmp.Contains(c.Env, "HCLOUD_TOKEN="+token))
		assert.Check(t, !strings.Contains(c.printed.String(), token))
	})
	step("destroy", c.destroy)
}
