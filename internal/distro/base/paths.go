package base

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/node"
)

// These find the paths in the user's flags and settings, and in the pool's files.

// pathWord matches a run of the characters that the path of a pool's file may have. So it splits lists, pairs and quotes.
var pathWord = regexp.MustCompile(`[A-Za-z0-9._@+/-]+`)

// names reports whether the text has the file's path, or that of a folder above it, however that is spelt.
func names(text, file string) bool {
	return slices.ContainsFunc(pathWord.FindAllString(text, -1), func(word string) bool { return covers(word, file) })
}

// covers reports whether the path is the file's, or a folder above it other than the root.
func covers(named, file string) bool {
	return path.IsAbs(named) && strings.HasPrefix(file+"/", path.Clean(named)+"/")
}

// refersTo reports whether one of the pool's files names another. Most formats also take a path relative to their own file.
func refersTo(from node.File, file string) bool {
	return slices.ContainsFunc(pathWord.FindAllString(string(from.Content), -1), func(word string) bool {
		return covers(word, file) || !path.IsAbs(word) && path.Join(path.Dir(from.Path), word) == file
	})
}

// FlagsName reports whether a flag names one of the pool's files, or a folder that holds one.
func FlagsName(flags config.Args, pool *config.Pool) bool {
	text := strings.Join(slices.Collect(maps.Values(flags)), " ")
	return slices.ContainsFunc(pool.Files, func(f config.File) bool { return names(text, f.Path) })
}

// IsDropIn reports whether the file is a drop-in of a unit or of the kubelet, which reads every such file that it finds.
func IsDropIn(cfg *config.Cluster, file string) bool {
	return path.Ext(file) == ".conf" && (covers(unitDir, file) || covers(cfg.Kubernetes.ExtraArgs.Kubelet["config-dir"], file))
}

// usersFlags returns the user's flags for the components that the service runs, by their keys in the cluster file.
func usersFlags(c *distro.Cluster, s *node.Service) map[string]config.Args {
	extra := c.Config.Kubernetes.ExtraArgs
	flags := map[string]config.Args{}
	add := func(component, key string, args config.Args) {
		if s.Runs() && (s.Is(component) || slices.Contains(s.Watches, component)) {
			flags["kubernetes.extraArgs."+key] = args
		}
	}
	add(distro.Etcd, "etcd", extra.Etcd)
	add(distro.APIServer, "apiServer", extra.APIServer)
	add(distro.ControllerManager, "controllerManager", extra.ControllerManager)
	add(distro.Scheduler, "scheduler", extra.Scheduler)
	add(distro.Kubelet, "kubelet", extra.Kubelet)
	add(distro.Proxy, "kubeProxy", extra.KubeProxy)
	return flags
}

// usersText joins all that the user has set for the service.
func usersText(c *distro.Cluster, s *node.Service) string {
	var values []string
	for _, flags := range usersFlags(c, s) {
		values = slices.AppendSeq(values, maps.Values(flags))
	}
	if s.Is(distro.Kubelet) {
		values = append(values, string(c.Config.Kubernetes.Kubelet))
	}
	return strings.Join(values, " ")
}

var (
	// inputFlag matches the flags that name what a component must read at its start.
	inputFlag = regexp.MustCompile(
		`(file|config|-key|-certificate|-certificate-authority|^resolv-conf|^config-dir|^image-credential-provider-bin-dir)$`)
	// optionalFlags match it too, but name what the component writes or can do without.
	optionalFlags = []string{"log-file", "lock-file", "bootstrap-kubeconfig"}
)

// inputs returns the paths that the user's settings tell the service to read.
func inputs(c *distro.Cluster, s *node.Service) []node.Input {
	var found []node.Input
	add := func(setting, value string) {
		if path.IsAbs(value) && !strings.ContainsAny(value, "\n\r") {
			found = append(found, node.Input{Path: path.Clean(value), Setting: setting})
		}
	}
	components := usersFlags(c, s)
	for _, key := range slices.Sorted(maps.Keys(components)) {
		flags := components[key]
		for _, flag := range slices.Sorted(maps.Keys(flags)) {
			switch {
			case flag == "tls-sni-cert-key":
				// It reads CERTIFICATE,KEY:NAMES.
				pair, _, _ := strings.Cut(flags[flag], ":")
				for file := range strings.SplitSeq(pair, ",") {
					add(key+"."+flag, strings.TrimSpace(file))
				}
			case inputFlag.MatchString(flag) && !slices.Contains(optionalFlags, flag):
				add(key+"."+flag, flags[flag])
			}
		}
	}
	if s.Is(distro.Kubelet) {
		var settings kubeletSettings
		// The section is either absent or has been checked against the schema.
		_ = json.Unmarshal(c.Config.Kubernetes.Kubelet, &settings)
		add("kubernetes.kubelet.tlsCertFile", settings.TLSCertFile)
		add("kubernetes.kubelet.tlsPrivateKeyFile", settings.TLSPrivateKeyFile)
		add("kubernetes.kubelet.authentication.x509.clientCAFile", settings.Authentication.X509.ClientCAFile)
		add("kubernetes.kubelet.resolvConf", settings.ResolvConf)
	}
	return found
}
