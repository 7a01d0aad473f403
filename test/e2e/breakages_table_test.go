//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"slipway/test/harness"
)

// The removal comes last, since it leaves one worker.
var breakages = slices.Concat(
	serviceBreakages, controlPlaneBreakages, objectBreakages, networkBreakages, hostBreakages, []breakage{removedWorkerReturns},
)

// onHost is damage that a script does at one node's console.
func onHost(node, script string) func(*testing.T, *patient) {
	return func(t *testing.T, p *patient) { p.sh(t, node, script) }
}

// withKubectl is damage that kubectl commands do.
func withKubectl(commands ...string) func(*testing.T, *patient) {
	return func(t *testing.T, p *patient) {
		for _, command := range commands {
			p.kubectl.Run(t, strings.Fields(command)...).OK(t)
		}
	}
}

// findIn returns the pattern's first group in a command's output.
func findIn(t *testing.T, output, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(output)
	assert.Assert(t, match != nil, "no %s in:\n%s", pattern, output)
	return match[1]
}

var serviceBreakages = []breakage{
	{
		name:     "kubelet stopped",
		damage:   onHost("work-1", "systemctl stop kubelet"),
		problems: []string{"work-1: kubelet.service is inactive"},
	},
	{
		name:     "kubelet frozen",
		damage:   func(t *testing.T, p *patient) { p.signal(t, "work-2", "STOP", "kubelet") },
		problems: []string{"work-2: kubelet fails its health check"},
	},
	{
		name:     "kubelet configuration garbled",
		damage:   onHost("work-1", "echo '}' >>/var/lib/kubelet/config.yaml && systemctl restart kubelet"),
		problems: []string{"work-1: kubelet.service does not stay up.*config.yaml is not what apply writes.*log: .*failed to load"},
	},
	{
		name:     "kubelet program deleted",
		damage:   onHost("work-2", `rm "$(readlink /proc/"$(pidof kubelet)"/exe)" && { systemctl restart kubelet || :; }`),
		problems: []string{"work-2: kubelet.service .*/kubelet is missing.*log: .*No such file"},
	},
	{
		name: "kubelet overridden",
		damage: func(t *testing.T, p *patient) {
			p.shAtEnd(t, "work-1", "rm -r /etc/systemd/system/kubelet.service.d && systemctl daemon-reload")
			p.sh(t, "work-1", `mkdir /etc/systemd/system/kubelet.service.d
printf '[Service]\nExecStart=\nExecStart=%s --no-such-flag\n' "$(readlink /proc/"$(pidof kubelet)"/exe)" >"/etc/systemd/system/kubelet.service.d/my flags.conf"
systemctl daemon-reload && systemctl restart kubelet`)
		},
		problems: []string{"work-1: kubelet.service does not stay up.*my flags.conf, which is not slipway's.*log: .*unknown flag: --no-such-flag"},
	},
	{
		name: "kubelet port taken",
		damage: onHost("work-2", `systemctl stop kubelet
systemd-run --collect --service-type=exec systemd-socket-activate --accept --listen 10250 cat
until ss -ltn sport = :10250 | grep -q LISTEN; do sleep 0.1; done
systemctl start kubelet`),
		problems: []string{"work-2: kubelet.service does not stay up.*another program holds port 10250.*log: .*address already in use"},
		then: func(t *testing.T, p *patient, sockets string) {
			p.sh(t, "work-2", "kill "+findIn(t, sockets, `pid=(\d+)`))
		},
	},
	{
		name:     "containerd masked",
		damage:   onHost("work-1", "systemctl stop containerd && ln -sf /dev/null /etc/systemd/system/containerd.service && systemctl daemon-reload"),
		problems: []string{"work-1: containerd.service is inactive; /etc/systemd/system/containerd.service is missing"},
	},
	{
		name:     "containerd frozen",
		damage:   func(t *testing.T, p *patient) { p.signal(t, "work-2", "STOP", "containerd") },
		problems: []string{"work-2: containerd fails its health check"},
	},
	{
		name:     "containerd configuration garbled",
		damage:   onHost("work-1", "echo '[[' >>/etc/containerd/config.toml && { systemctl restart containerd || :; }"),
		problems: []string{"work-1: containerd.service .*config.toml is not what apply writes.*log: .*(toml|TOML)"},
	},
	{
		name:     "CNI configuration deleted",
		damage:   onHost("work-2", "rm /etc/cni/net.d/*"),
		problems: []string{"work-2: not Ready: .*/etc/cni/net.d/10-slipway.conflist is missing"},
	},
	{
		name:     "node's balancer deleted",
		damage:   onHost("work-1", "rm /etc/kubernetes/manifests/api-balancer.yaml"),
		problems: []string{"work-1: api-balancer .*api-balancer.yaml is missing"},
	},
	{
		name: "kube-proxy gone",
		damage: func(t *testing.T, p *patient) {
			if p.distribution == "plain" {
				p.sh(t, "work-2", "systemctl disable --now kube-proxy")
			} else {
				withKubectl("delete -n kube-system daemonset kube-proxy")(t, p)
			}
		},
		problems: []string{"(work-2: kube-proxy.service is inactive|kube-proxy: DaemonSet.*kube-proxy is missing)"},
	},
}

// isStopped matches a component that is a unit or a static pod.
func isStopped(node, component string) string {
	return fmt.Sprintf("%s: (%s.service (is inactive|has failed)|the static pod %[2]s has no manifest)", node, component)
}

var controlPlaneBreakages = []breakage{
	{
		name:     "etcd member stopped",
		damage:   func(t *testing.T, p *patient) { p.stop(t, "etcd", "cp-2") },
		problems: []string{isStopped("cp-2", "etcd")},
	},
	{
		name:     "etcd without quorum",
		damage:   func(t *testing.T, p *patient) { p.stop(t, "etcd", "cp-2", "cp-3") },
		problems: []string{isStopped("cp-2", "etcd"), isStopped("cp-3", "etcd")},
	},
	{
		name:     "etcd peer port blocked",
		damage:   block("cp-3", "tcp dport 2380", "tcp sport 2380"),
		problems: []string{"cp-3: its etcd member has no leader, because TCP port 2380 is blocked from cp-1 to cp-3"},
		then:     unblock("cp-3", "2380"),
	},
	{
		name: "etcd full",
		damage: func(t *testing.T, p *patient) {
			fullEtcd{p.Cluster, p.kubectl}.fill(t)
			// Their history stays, and so does the alarm.
			withKubectl("delete -n filler configmaps --all")(t, p)
		},
		problems: []string{`cp-\d: etcd is full and refuses writes`},
	},
	{
		name:     "every API server stopped",
		damage:   func(t *testing.T, p *patient) { p.stop(t, "kube-apiserver", "cp-1", "cp-2", "cp-3") },
		problems: []string{isStopped("cp-1", "kube-apiserver"), isStopped("cp-2", "kube-apiserver"), isStopped("cp-3", "kube-apiserver")},
		whileBroken: func(t *testing.T, p *patient) {
			assert.Check(t, cmp.Regexp(`(?m)^work-1 .* Unknown `, p.Slipway(t, "status").Stdout))
		},
	},
	{
		name: "API server's key emptied",
		damage: func(t *testing.T, p *patient) {
			p.sh(t, "cp-1", ": >/etc/kubernetes/pki/apiserver.key")
			p.signal(t, "cp-1", "KILL", "kube-apiserver")
		},
		problems: []string{"cp-1: kube-apiserver.*apiserver.key is not what apply writes.*log: .*(key|serving cert)"},
	},
	{
		name:     "scheduler frozen",
		damage:   func(t *testing.T, p *patient) { p.signal(t, "cp-2", "STOP", "kube-scheduler") },
		problems: []string{"cp-2: kube-scheduler fails its health check"},
	},
}

var objectBreakages = []breakage{
	{
		name:     "Node deleted",
		damage:   withKubectl("delete node work-1"),
		problems: []string{"work-1: its Node is not registered"},
	},
	{
		name: "every worker cordoned",
		damage: func(t *testing.T, p *patient) {
			t.Cleanup(func() { withKubectl("uncordon work-2")(t, p) })
			withKubectl("cordon work-1 work-2")(t, p)
		},
		problems: []string{"work-1: its Node is cordoned", "work-2: its Node is cordoned"},
		whileBroken: func(t *testing.T, p *patient) {
			assert.Check(t, cmp.Regexp(`(?m)^work-1 .* Ready,SchedulingDisabled `, p.Slipway(t, "status").Stdout))
		},
	},
	{
		name:     "CoreDNS scaled to nothing",
		damage:   withKubectl("scale -n kube-system deployment coredns --replicas 0"),
		problems: []string{"coredns: Deployment.* is scaled to 0 replicas"},
	},
	{
		name:     "CoreDNS Service deleted",
		damage:   withKubectl("delete -n kube-system service kube-dns"),
		problems: []string{"coredns: Service.*kube-dns is missing"},
	},
	{
		name: "CoreDNS configuration garbled",
		damage: withKubectl(`patch -n kube-system configmap coredns -p {"data":{"Corefile":".:53\u0020{\nnonsense\n}"}}`,
			"delete -n kube-system pods -l k8s-app=kube-dns --wait=false"),
		problems: []string{"coredns: .*ConfigMap.*coredns is not what apply writes.*log: .*Unknown directive 'nonsense'"},
	},
}

var networkBreakages = []breakage{
	{
		name:     "API port blocked",
		damage:   block("work-2", "tcp sport 6443"),
		problems: []string{"work-2: its kubelet cannot reach the API.*TCP port 6443"},
		then:     unblock("work-2", "6443"),
	},
	{
		name:     "tunnel port blocked",
		damage:   block("work-1", "udp dport 8472"),
		command:  "check",
		problems: []string{"pod-to-pod .*between work-1 and .*UDP 8472"},
		first:    onHost("work-1", "nft delete table inet mistake"),
	},
	{
		name:     "tunnel link deleted, with the repair stopped",
		damage:   onHost("work-2", "systemctl stop slipway-network && ip link delete slipway0"),
		problems: []string{"work-2: slipway-network.service is inactive", "work-2: the tunnel link slipway0 is missing"},
	},
}

var hostBreakages = []breakage{
	{
		name: "disk full",
		damage: func(t *testing.T, p *patient) {
			mountSmallDisk(t, p, "work-1")
			p.sh(t, "work-1", "cat /dev/zero >/var/log/runaway.log || :")
		},
		problems: []string{"work-1: the disk at /var/log is full"},
		then: func(t *testing.T, p *patient, sizes string) {
			p.sh(t, "work-1", "rm "+findIn(t, sizes, `(?m)^\d+M\s+(/var/log/\S+)$`))
		},
	},
	{
		name: "disk read-only",
		damage: func(t *testing.T, p *patient) {
			mountSmallDisk(t, p, "work-2")
			p.sh(t, "work-2", "mount -o remount,ro /var/log")
		},
		problems: []string{"work-2: the disk at /var/log is read-only"},
	},
	{
		// The hosts share this computer's clock, so two scripts stand in for a wrong one and for what sets it right.
		name: "clock wrong",
		damage: func(t *testing.T, p *patient) {
			p.shAtEnd(t, "work-1", "rm -f /usr/local/bin/date /usr/local/bin/timedatectl")
			p.sh(t, "work-1", `cd /usr/local/bin
printf '#!/bin/sh\nexec /usr/bin/date -d "-10 minutes" "$@"\n' >date
printf '#!/bin/sh\n[ "$*" = "set-ntp true" ] && rm /usr/local/bin/date\n' >timedatectl
chmod +x date timedatectl`)
		},
		problems: []string{"work-1: its clock is 10m0s behind"},
	},
	{
		name:     "host off",
		damage:   func(t *testing.T, p *patient) { p.hosts["work-2"].Stop(t) },
		problems: []string{"work-2: .*ssh"},
		first:    func(t *testing.T, p *patient) { p.hosts["work-2"].Start(t) },
	},
	{
		name: "commands hang",
		damage: onHost("work-1", `echo 'while [ -e /run/stuck ]; do sleep 1; done' >/etc/ssh/sshrc
touch /run/stuck`),
		problems:    []string{"work-1: .*sshd answers, but a command hangs.*restart the host"},
		whileBroken: expectEveryReaderToName("work-1"),
		first:       func(t *testing.T, p *patient) { p.hosts["work-1"].Restart(t) },
	},
}

var removedWorkerReturns = breakage{
	name: "removed worker returns",
	damage: func(t *testing.T, p *patient) {
		gone := p.hosts["work-2"]
		gone.Stop(t)
		p.Edit(t, harness.File, harness.List(p.hosts["work-1"], gone), harness.List(p.hosts["work-1"]))
		p.Apply(t, "--allow-remove", "work-2")
		gone.Start(t)
	},
	problems: []string{"work-2: it was removed from the cluster.*power off"},
	whileBroken: func(t *testing.T, p *patient) {
		taints := p.kubectl.Run(t, "get", "node", "work-2", "-o", `jsonpath={.spec.taints[?(@.effect=="NoSchedule")].key}`).OK(t)
		assert.Check(t, cmp.Contains(taints, "slipway/unregistered"))
	},
	first: func(t *testing.T, p *patient) {
		p.hosts["work-2"].Stop(t)
		delete(p.hosts, "work-2")
	},
}

// block drops the packets that reach the node and match any of the nftables expressions.
func block(node string, matches ...string) func(*testing.T, *patient) {
	return func(t *testing.T, p *patient) {
		p.shAtEnd(t, node, "nft delete table inet mistake || :")
		p.sh(t, node, "nft add table inet mistake && nft 'add chain inet mistake in { type filter hook input priority -10; }'")
		for _, match := range matches {
			p.sh(t, node, "nft add rule inet mistake in "+match+" drop")
		}
	}
}

// unblock deletes the table in which the node's ruleset drops the port.
func unblock(node, port string) func(*testing.T, *patient, string) {
	return func(t *testing.T, p *patient, ruleset string) {
		tables := strings.Split("\n"+ruleset, "\ntable ")
		i := slices.IndexFunc(tables, func(table string) bool { return strings.Contains(table, "port "+port+" drop") })
		assert.Assert(t, i >= 0, "no table drops port %s in:\n%s", port, ruleset)
		p.sh(t, node, "nft delete table "+findIn(t, tables[i], `^(\S+ \S+)`))
	}
}

// mountSmallDisk gives the node's /var/log a disk of its own, since the rest is on this computer's.
func mountSmallDisk(t *testing.T, p *patient, node string) {
	p.sh(t, node, "mount -t tmpfs -o size=16m small /var/log")
	p.shAtEnd(t, node, "umount --lazy /var/log")
}

// expectEveryReaderToName checks that the other commands which read the hosts end too, and name the one that hangs.
func expectEveryReaderToName(node string) func(*testing.T, *patient) {
	return func(t *testing.T, p *patient) {
		plan, check, logs := p.Begin(t, "plan"), p.Begin(t, "check"), p.Begin(t, "logs", "--out", "logs.tar.gz")
		plan.Wait().Expect(t, exitRefused, node, "a command hangs")
		assert.Check(t, cmp.Contains(check.Wait().Expect(t, exitUnhealthy).Stdout, node))
		logs.Wait().OK(t)
		archive := p.Run(t, "tar", "-xzOf", "logs.tar.gz", "--wildcards", "*"+node+"/unreachable.txt", "*cp-1/kubelet.log").OK(t)
		assert.Check(t, strings.Contains(archive, "a command hangs"), "the archive does not say why %s is missing", node)
	}
}
