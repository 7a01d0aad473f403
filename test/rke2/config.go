//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	commonKeys = `token token-file server node-name node-ip node-external-ip node-label node-taint cloud-provider-name
		cloud-provider-config kubelet-arg kube-proxy-arg selinux protect-kernel-defaults resolv-conf debug profile private-registry
		kube-apiserver-extra-mount kube-scheduler-extra-mount kube-controller-manager-extra-mount kube-proxy-extra-mount
		etcd-extra-mount cloud-controller-manager-extra-mount disable-default-registry-endpoint kube-apiserver-extra-env`
	serverKeys = `agent-token advertise-address tls-san tls-san-security cluster-cidr service-cidr cluster-dns cluster-domain
		service-node-port-range cni disable disable-etcd disable-apiserver disable-controller-manager disable-scheduler
		disable-cloud-controller disable-kube-proxy egress-selector-mode kube-apiserver-arg kube-controller-manager-arg
		kube-scheduler-arg kube-cloud-controller-manager-arg etcd-arg etcd-expose-metrics etcd-disable-snapshots etcd-snapshot-name
		etcd-snapshot-dir etcd-snapshot-retention etcd-snapshot-schedule-cron etcd-snapshot-compress etcd-s3 ingress-controller
		write-kubeconfig-mode system-default-registry audit-policy-file pod-security-admission-config-file cluster-reset
		cluster-reset-restore-path`
	charts = `rke2-coredns rke2-metrics-server rke2-snapshot-controller rke2-snapshot-controller-crd rke2-snapshot-validation-webhook
		rke2-ingress-nginx rke2-traefik rke2-traefik-crd rke2-runtimeclasses rke2-canal rke2-cilium rke2-calico rke2-calico-crd
		rke2-flannel rke2-multus`
	// criticalKeys must be the same on all servers.
	criticalKeys = `cluster-cidr service-cidr cluster-dns cluster-domain disable-cloud-controller disable-kube-proxy egress-selector-mode`
	nodeLabels   = `kubernetes.io/hostname kubernetes.io/os kubernetes.io/arch beta.kubernetes.io/os beta.kubernetes.io/arch
		beta.kubernetes.io/instance-type topology.kubernetes.io/zone topology.kubernetes.io/region
		failure-domain.beta.kubernetes.io/zone failure-domain.beta.kubernetes.io/region`
)

func among(words, word string) bool { return slices.Contains(strings.Fields(words), word) }

// config holds every value as a list, as command-line flags would.
type config map[string][]string

func (c config) get(key string) string {
	if values := c[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (c config) on(key string) bool { return c.get(key) == "true" }

func (c config) items(key string) []string {
	return strings.FieldsFunc(strings.Join(c[key], ","), func(r rune) bool { return r == ',' })
}

func loadConfig(dir string, server bool, args []string) (config, error) {
	c := config{}
	dropIns, _ := filepath.Glob(dir + "/config.yaml.d/*.yaml")
	for _, path := range append([]string{dir + "/config.yaml"}, dropIns...) {
		if err := c.merge(read(path)); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	for i := 0; i < len(args); i++ {
		flag, isFlag := strings.CutPrefix(args[i], "--")
		if !isFlag {
			return nil, fmt.Errorf("unexpected argument %q", flag)
		}
		key, value, given := strings.Cut(flag, "=")
		if !given {
			if value = "true"; i+1 < len(args) && !strings.HasPrefix(args[i+1], "--") {
				i++
				value = args[i]
			}
		}
		c[key] = []string{value}
	}
	if file := c.get("token-file"); file != "" && c.get("token") == "" {
		c["token"] = []string{strings.TrimSpace(string(read(file)))}
	}
	return c, c.check(server)
}

func (c config) merge(content []byte) error {
	var file map[string]any
	if err := yaml.UnmarshalStrict(content, &file, func(d *json.Decoder) *json.Decoder { d.UseNumber(); return d }); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(file)) {
		key, appends := strings.CutSuffix(name, "+")
		if !appends {
			c[key] = nil
		}
		values, isList := file[name].([]any)
		if !isList && file[name] != nil {
			values = []any{file[name]}
		}
		for _, value := range values {
			if _, nested := value.(map[string]any); nested {
				return fmt.Errorf("%s takes scalars, not a mapping", key)
			}
			c[key] = append(c[key], fmt.Sprint(value))
		}
	}
	return nil
}

func (c config) check(server bool) error {
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if among(serverKeys, key) && !server {
			return fmt.Errorf("%s is a server's key, and this is an agent", key)
		} else if !among(commonKeys, key) && !among(serverKeys, key) {
			return fmt.Errorf("unknown key %q in the configuration", key)
		}
	}
	for _, label := range c.items("node-label") {
		if key, _, _ := strings.Cut(label, "="); refusedLabel(key) {
			return fmt.Errorf("node-label: unknown 'kubernetes.io' or 'k8s.io' labels specified with --node-labels: [%s]", key)
		}
	}
	for key, known := range map[string]string{
		"disable": charts, "cni": "none canal cilium calico flannel multus", "ingress-controller": "none traefik ingress-nginx",
	} {
		for _, item := range c.items(key) {
			if !among(known, item) {
				return fmt.Errorf("%s: unknown item %q", key, item)
			}
		}
	}
	joins := c.get("server") != ""
	switch {
	case c.get("node-external-ip") != "" && c.get("cloud-provider-name")+c.get("cloud-provider-config") != "":
		return errors.New("can't set node-external-ip while using cloud provider")
	case !server && !joins:
		return errors.New("--server is required")
	case joins && c.on("cluster-reset"):
		return errors.New("cannot perform cluster-reset while server URL is set - remove server from configuration before resetting")
	case joins && !strings.HasPrefix(c.get("server"), "https://"):
		return errors.New("only https:// URLs are supported for --server")
	case joins && c.get("token") == "":
		return errors.New("--token is required")
	case c.on("disable-etcd") && !joins:
		return errors.New("invalid flag use; --server is required with --disable-etcd")
	case c.on("disable-etcd") && c.on("disable-apiserver"):
		return errors.New("invalid flag use; cannot use --disable-apiserver with --disable-etcd")
	case c.get("cluster-reset-restore-path") != "" && !c.on("cluster-reset"):
		return errors.New("invalid flag use; --cluster-reset required with --cluster-reset-restore-path")
	}
	return nil
}

func refusedLabel(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	under := func(parent string) bool { return strings.HasSuffix("."+domain, "."+parent) }
	return qualified && (under("kubernetes.io") || under("k8s.io")) &&
		!under("node.kubernetes.io") && !under("kubelet.kubernetes.io") && !among(nodeLabels, key)
}

// settings are what a server tells those who join it.
type settings map[string]string

func (c config) settings() (settings, error) {
	or := func(key, fallback string) string { return cmp.Or(strings.Join(c.items(key), ","), fallback) }
	services := or("service-cidr", "10.43.0.0/16")
	if _, err := netip.ParsePrefix(services); err != nil {
		return nil, fmt.Errorf("invalid service-cidr: %w", err)
	}
	return settings{
		"cluster-cidr": or("cluster-cidr", "10.42.0.0/16"), "service-cidr": services,
		"cluster-dns": or("cluster-dns", nthAddress(services, 10)), "cluster-domain": or("cluster-domain", "cluster.local"),
		"cni": strings.TrimPrefix(or("cni", "canal"), "multus,"), "egress-selector-mode": or("egress-selector-mode", "agent"),
		"disable-kube-proxy":       or("disable-kube-proxy", "false"),
		"disable-cloud-controller": strconv.FormatBool(c.on("disable-cloud-controller") || c.get("cloud-provider-name") != ""),
	}, nil
}

func (s settings) match(theirs settings) error {
	for _, key := range strings.Fields(criticalKeys) {
		if s[key] != theirs[key] {
			return reject("critical configuration value mismatch between servers: %s is %q here and %q there", key, s[key], theirs[key])
		}
	}
	return nil
}

func nthAddress(cidr string, n int) string {
	address := netip.MustParsePrefix(cidr).Masked().Addr()
	for range n {
		address = address.Next()
	}
	return address.String()
}

// flags are a component's defaults.
type flags map[string]string

// with lays a *-arg list over them.
func (f flags) with(extra []string) (args []string) {
	var theirs []string
	for _, arg := range extra {
		arg = strings.TrimLeft(arg, "-")
		name, _, _ := strings.Cut(arg, "=")
		delete(f, name)
		theirs = append(theirs, "--"+arg)
	}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if f[name] != "" {
			args = append(args, "--"+name+"="+f[name])
		}
	}
	return append(args, theirs...)
}

// argument returns the value that a *-arg list gives to a flag.
func (c config) argument(key, flag string) (value string) {
	for _, arg := range c[key] {
		if found, ok := strings.CutPrefix(strings.TrimLeft(arg, "-"), flag+"="); ok {
			value = found
		}
	}
	return value
}
