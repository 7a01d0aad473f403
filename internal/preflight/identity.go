package preflight

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
	"slipway/internal/pki"
)

// Ours reports whether any of a host's CA certificates is one of the cluster's.
func Ours(secrets *pki.Secrets, cas []string) bool {
	squeeze := func(pem string) string { return strings.Join(strings.Fields(pem), "") }
	if secrets == nil {
		return false
	}
	// During a rotation a host holds the old CA, the new one or both.
	held := squeeze(strings.Join(cas, ""))
	return slices.ContainsFunc([]pki.Pair{secrets.Cluster, secrets.Etcd}, func(ca pki.Pair) bool {
		return ca.Cert != "" && strings.Contains(held, squeeze(ca.Cert))
	}) ||
		secrets.Rotation != nil && Ours(&secrets.Rotation.Other, cas)
}

// otherCluster reports whether it found one on the host.
func (e *examiner) otherCluster() bool {
	if uid := e.Facts.Cluster; uid != "" && uid != e.cluster.UID {
		e.refuse(fmt.Sprintf("the host belongs to another slipway cluster, or to one whose state is lost (%s holds %q)", node.Marker, uid),
			"if it is this cluster, check -f and --workspace, then put its state back or run slipway recover; "+
				"otherwise take the host out of the other cluster's file and apply that, or reinstall the host if no cluster lists it")
		return true
	}
	if e.Vitals == nil {
		return false
	}
	for _, other := range []struct{ folder, what, remedy string }{
		{"/var/lib/rancher/k3s/", "k3s", "run k3s-uninstall.sh or k3s-agent-uninstall.sh there"},
		{"/var/lib/rancher/", "a Rancher distribution", "run the uninstall script that it put in /usr/local/bin or /usr/bin there"},
		{"/var/lib/k0s/", "k0s", "run k0s stop and k0s reset there"},
		{"/var/snap/microk8s/", "MicroK8s", "run snap remove microk8s there"},
		{"/etc/kubernetes/", "another Kubernetes cluster", "run kubeadm reset there, or its installer's equivalent"},
		{"/var/lib/kubelet/", "another Kubernetes cluster", "run kubeadm reset there, or its installer's equivalent"},
		{distro.EtcdDataDir + "/", "another etcd cluster's data", "stop its etcd, and move " + distro.EtcdDataDir + "/member away"},
	} {
		i := slices.IndexFunc(e.Vitals.Traces, func(trace string) bool { return strings.HasPrefix(trace, other.folder) })
		if i >= 0 && (other.folder != distro.EtcdDataDir+"/" || e.Has(config.Etcd)) {
			e.refuse(fmt.Sprintf("the host holds %s (%s)", other.what, e.Vitals.Traces[i]),
				"check the host's address; if that cluster is no longer wanted, "+other.remedy)
			return true
		}
	}
	return false
}

// duplicates reports what hosts share and should not, where one of them is new.
func (r *Report) duplicates(hosts []Host) {
	for _, kind := range []struct {
		what, remedy string
		of           func(Host) string
		advice       bool
	}{
		{"name", "give each a name of its own in the file", func(h Host) string { return h.Name }, false},
		{"private address", "give each a privateAddress at which the others reach it", func(h Host) string { return h.PrivateAddress }, false},
		{
			"machine ID",
			"clones may get the same MAC addresses and DHCP leases; before a clone becomes a node, and never after, " +
				"empty its /etc/machine-id, delete its /var/lib/dbus/machine-id and reboot it",
			func(h Host) string { return h.Facts.MachineID }, true,
		},
	} {
		var values []string
		sharing := map[string][]string{}
		isNew := map[string]bool{}
		for _, h := range hosts {
			if value := kind.of(h); value != "" && h.Trouble == nil {
				sharing[value] = append(sharing[value], h.Name)
				if len(sharing[value]) == 2 {
					values = append(values, value)
				}
				isNew[value] = isNew[value] || h.Vitals != nil
			}
		}
		for _, value := range values {
			if isNew[value] {
				*r = append(*r, Finding{
					Hosts: sharing[value], Problem: fmt.Sprintf("they share the %s %s", kind.what, value), Remedy: kind.remedy,
					Advice: kind.advice,
				})
			}
		}
	}
}
