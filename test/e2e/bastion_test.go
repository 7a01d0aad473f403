//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/internal/artifact"
	"slipway/test/harness"
)

// mixed alternates Debian 12 and 13.
func mixed(names ...string) (specs []harness.HostSpec) {
	for i, name := range names {
		specs = append(specs, harness.HostSpec{Name: name, OS: []harness.OS{harness.Debian12, harness.Debian13}[i%2]})
	}
	return specs
}

var siteNodes = []string{"controller-0", "controller-1", "controller-2", "worker-0", "worker-1"}

// site is a cluster on five hosts behind a bastion, with a private registry behind a proxy.
type site struct {
	*harness.Cluster
	fleet           *harness.Fleet
	registry, proxy *harness.Server
	kubectl         harness.Kubectl
	// untouched holds each host as it was before any apply.
	untouched []harness.Snapshot
	// creation is all that the verbose first apply printed.
	creation string
}

// TestBastion installs plain from the bundle, removes it, and installs kubeadm on the same hosts from mirrors.
func TestBastion(t *testing.T) {
	runsIn(t, quick)
	specs := mixed(siteNodes...)
	specs[4].Login = "admin"
	f := harness.NewFleet(t, specs...)
	s := &site{fleet: f, registry: f.Registry(t, kubernetes)}
	for _, h := range f.Hosts {
		_, err := net.Dial("tcp", net.JoinHostPort(h.Address, "22"))
		assert.ErrorIs(t, err, syscall.ENETUNREACH, "there is a way around the bastion")
		s.untouched = append(s.untouched, h.Snapshot(t))
	}
	f.Write(t, "password", harness.Password+"\n")
	f.Write(t, "tokens.csv", "CANARY-token,ana,1,auditors\n")
	f.Write(t, "terraform.json", fmt.Sprintf(`{"workers": {"sensitive": false, "value": [%q, {"address": %q, "user": "admin"}]}}`,
		f.Hosts[3].Address, f.Hosts[4].Address))

	if t.Run("plain", s.plain) {
		t.Run("kubeadm", onlyFrom(exhaustive, s.kubeadm))
	}
}

// file is the cluster's file. Its last key is registries, so that more can follow.
func (s *site) file(t *testing.T, distribution string) string {
	s.proxy = s.fleet.Proxy(t, s.registry)
	return s.fleet.Provider() + `kubernetes:
  distribution: ` + distribution + `
  version: ` + kubernetes + `
  components: ` + harness.Components(t, kubernetes) + `
  extraArgs:
    apiServer:
      audit-policy-file: /etc/site/audit.yaml
      audit-log-path: /var/log/site-audit/audit.log
      token-auth-file: /etc/site/tokens.csv
pools:
  - name: cp
    roles: [control-plane, etcd]
    hosts: ` + harness.List(s.fleet.Hosts[:3]...) + `
    files:
      - {path: /etc/site/tokens.csv, from: {file: tokens.csv}}
      - path: /etc/site/audit.yaml
        content: |
          apiVersion: audit.k8s.io/v1
          kind: Policy
          rules: [{level: Metadata, users: [ana]}]
  - name: work
    roles: [worker]
    hostsFrom: {terraform: terraform.json, output: workers}
proxy: {url: "` + s.proxy.URL + `", noProxy: [` + s.fleet.Door + `], ` + siteLogin + `}
registries:
  - {host: ` + harness.RegistryName + `, ca: {file: ` + harness.RegistryCAFile + `}, ` + siteLogin + `}
`
}

const siteLogin = "username: " + harness.Username + ", password: {file: password}"

func (s *site) plain(t *testing.T) {
	s.Cluster = s.fleet.Cluster(t, s.file(t, "plain"))
	s.Pending(t)
	s.expectUntouched(t)

	apply := s.Begin(t, "apply", "--yes", "-v")
	apply.AwaitStep(t, "start", "node/controller-1/kube-apiserver")
	s.fleet.Hosts[1].Restart(t)
	s.creation = apply.Wait().Expect(t, 0).Output()
	s.examine(t)
}

func (s *site) kubeadm(t *testing.T) {
	mirror := s.fleet.Mirror(t, kubernetes)
	s.fleet.GoOnline()
	s.Cluster = s.fleet.Cluster(t, s.file(t, "kubeadm")+fmt.Sprintf(`  - {host: registry.k8s.io, mirrors: [%[1]q], ca: {file: %[2]s}}
  - {host: docker.io, mirrors: [%[1]q], ca: {file: %[2]s}}
  - {host: %[3]q, %[4]s}
artifacts: {mirror: %[5]q}
`, s.registry.URL, harness.RegistryCAFile, s.registry.Listener.Addr(), siteLogin, mirror.URL))

	apply := s.Begin(t, "apply", "--yes", "-v")
	apply.AwaitStep(t, "start", "node/worker-0/kubelet/send")
	s.fleet.Hosts[3].Restart(t)
	s.creation = apply.Wait().Expect(t, 0).Output()
	for _, h := range s.fleet.Hosts {
		assert.Check(t, s.registry.Served(h, "/kube-proxy/blobs/"), "%s did not pull from the mirror", h.Name)
	}
	s.examine(t)
}

func (s *site) examine(t *testing.T) {
	s.kubectl = s.TunnelKubectl(t)
	t.Run("check", func(t *testing.T) {
		assert.NilError(t, s.kubectl.Ready(t, siteNodes...))
		assert.DeepEqual(t, s.Check(t), allChecks)
	})
	t.Run("second apply", s.secondApply)
	t.Run("private registry", s.privateRegistry)
	t.Run("files", s.files)
	t.Run("secrets", s.secrets)
	t.Run("destroy", func(t *testing.T) {
		s.Slipway(t, "destroy", "--confirm", s.Name).OK(t)
		s.expectUntouched(t, "/var/log/site-audit")
	})
}

func (s *site) expectUntouched(t *testing.T, ignored ...string) {
	for i, h := range s.fleet.Hosts {
		h.ExpectUnchanged(t, s.untouched[i], ignored...)
	}
}

func (s *site) secondApply(t *testing.T) {
	assert.DeepEqual(t, commandsDuring(t, s.fleet.Hosts, func() { s.ExpectSettled(t) }), []int{2, 2, 2, 2, 2})
	h := s.fleet.Hosts[0]
	before := h.Snapshot(t)
	assert.Check(t, !harness.Decode[struct{ Changed bool }](t, s.Slipway(t, "apply", "-o", "json").OK(t)).Changed)
	// Kubernetes itself goes on writing there.
	h.ExpectUnchanged(t, before, "/var/log/", "/var/lib/etcd/", "/var/lib/containerd/", "/var/lib/kubelet/", "/var/lib/cni/", "mount ", "link ", "route ")
}

func (s *site) privateRegistry(t *testing.T) {
	busybox, _ := harness.Bundled(t, kubernetes, artifact.BusyboxImage)
	image := harness.RegistryName + "/library/busybox:" + busybox.Version
	for _, h := range s.fleet.Hosts[3:] {
		s.kubectl.Run(t, "run", h.Name, "--image", image, "--restart", "Never", "--overrides", `{"spec":{"nodeName":"`+h.Name+`"}}`, "--", "hostname").OK(t)
		s.kubectl.Run(t, "wait", "--for", "jsonpath={.status.phase}=Succeeded", "--timeout", "4m", "pod/"+h.Name).OK(t)
		assert.Equal(t, s.kubectl.Run(t, "logs", h.Name).OK(t), h.Name)
		assert.Check(t, s.proxy.Served(h, harness.RegistryName), "%s did not use the proxy", h.Name)
	}
}

// files has each API server log in a user from one file, and audit her as the other says.
func (s *site) files(t *testing.T) {
	for _, h := range s.fleet.Hosts[:3] {
		h.Exec(t, "curl", "--fail", "--silent", "--show-error", "--cacert", pkiDir+"ca.crt",
			"--header", "Authorization: Bearer CANARY-token", "https://"+h.Address+":6443/api").OK(t)
		harness.Eventually(t, "an audit event on "+h.Name, func() error {
			return h.Exec(t, "grep", `"username":"ana"`, "/var/log/site-audit/audit.log").Err()
		})
		assert.Check(t, cmp.Equal(h.Sh(t, "stat -c %a /etc/site/audit.yaml /etc/site/tokens.csv"), "644\n600"))
		h.Sh(t, ": >/var/log/site-audit/audit.log")
	}
	s.fleet.Hosts[3].Exec(t, "test", "-e", "/etc/site").Expect(t, 1)
}

func (s *site) secrets(t *testing.T) {
	assert.Assert(t, cmp.Contains(s.creation, "level=DEBUG"))
	assert.Check(t, !strings.Contains(s.creation, "CANARY"), "apply printed a secret")
	for _, h := range []*harness.Host{s.fleet.Hosts[0], s.fleet.Hosts[3]} {
		assert.Check(t, !strings.Contains(h.Sh(t, "journalctl --all && ps -eww -o args"), "CANARY"), "%s logged a secret", h.Name)
		assert.Check(t, cmp.Equal(h.Sh(t, `grep -rl CANARY /etc | xargs stat -c %a | sort -u`), "600"), h.Name)
	}
}

// TestUnpullableImage has the proxy refuse every pull. A pod that never starts has no log of its own to say why.
func TestUnpullableImage(t *testing.T) {
	runsIn(t, quick)
	f := harness.NewFleet(t, harness.HostSpec{Name: "node"})
	mirror, proxy := f.Mirror(t, kubernetes), f.Proxy(t, f.Registry(t, kubernetes))
	f.GoOnline()
	f.Write(t, "password", harness.Password)
	c := f.Cluster(t, f.Provider()+`kubernetes: {distribution: kubeadm, version: `+kubernetes+`, components: `+harness.Components(t, kubernetes)+`}
pools: [{name: all, roles: [control-plane, etcd, worker], hosts: `+harness.List(f.Hosts...)+`}]
proxy: {url: "`+proxy.URL+`", `+siteLogin+`}
artifacts: {mirror: "`+mirror.URL+`"}
`)
	apply := c.Begin(t, "apply", "--yes")
	apply.AwaitStep(t, "start", "node/node/etcd")
	harness.Eventually(t, "the kubelet to give up on etcd's pod", func() error {
		return f.Hosts[0].Exec(t, "journalctl", "--unit", "kubelet", "--grep", "Error syncing pod.*kube-system/etcd-").Err()
	})
	apply.Interrupt(t).Expect(t, exitInterrupted)

	c.Slipway(t, "logs", "--out", "support.tar.gz").OK(t)
	log := c.Run(t, "tar", "-xOf", "support.tar.gz", "--wildcards", "*/node/etcd.log").OK(t)
	assert.Check(t, cmp.Regexp(`failed to pull image.*pause.*Forbidden`, log))
}
