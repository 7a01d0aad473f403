package base

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"

	"slipway/internal/distro"
	"slipway/internal/node"
)

const (
	registriesDir = "/etc/containerd/certs.d"
	proxyPath     = "/etc/slipway/proxy.env"
)

// registryFiles are containerd's per-registry settings.
func registryFiles(c *distro.Cluster) []node.File {
	var files []node.File
	for _, registry := range c.Config.Registries {
		dir, trust := registriesDir+"/"+registry.Host, ""
		if registry.CA != nil {
			files = append(files, node.Certificate(dir+"/ca.pem", registry.Certificates(c.Value), "CA certificate of "+registry.Host))
			trust = fmt.Sprintf("ca = %q\n", dir+"/ca.pem")
		}
		hosts := Header + trust
		for _, mirror := range registry.Mirrors {
			hosts += fmt.Sprintf("\n[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n%s", mirror, trust)
			// A mirror under a path, such as a Harbor project, names the API's root itself.
			if u, err := url.Parse(mirror); err == nil && strings.HasPrefix(u.Path, "/v2/") {
				hosts += "override_path = true\n"
			}
		}
		if len(registry.Mirrors) == 0 {
			// containerd 1.7 rejects a file without this table.
			hosts += "\n[host]\n"
		}
		files = append(files, node.Text(dir+"/hosts.toml", hosts))
	}
	return files
}

// registryLogins renders the credentials for containerd's configuration, under the plugin that pulls images.
func registryLogins(c *distro.Cluster, plugin string) string {
	var b strings.Builder
	for _, registry := range c.Config.Registries {
		if registry.Password == nil {
			continue
		}
		host := registry.Host
		if host == "docker.io" {
			// Credentials go by the host that is dialled.
			host = "registry-1.docker.io"
		}
		login := base64.StdEncoding.EncodeToString([]byte(registry.Username + ":" + registry.PasswordFrom(c.Value)))
		fmt.Fprintf(&b, "\n[plugins.%q.registry.configs.%q.auth]\nauth = %q\n", plugin, host, login)
	}
	return b.String()
}

// ProxyFile is the environment that sends containerd's pulls through the proxy, and the cluster's own traffic around it.
// Each variable's name starts with the prefix.
func ProxyFile(c *distro.Cluster, prefix string) node.File {
	proxy, network := c.Config.Proxy, c.Config.Network
	direct := append([]string{"localhost", "127.0.0.1", ".svc", "." + network.Domain, network.Pods.String(), network.Services.String()}, proxy.NoProxy...)
	content := fmt.Sprintf("%s%[4]sHTTP_PROXY='%[2]s'\n%[4]sHTTPS_PROXY='%[2]s'\n%[4]sNO_PROXY='%[3]s'\n", Header, proxy.At(proxy.URL, c.Value), strings.Join(direct, ","), prefix)
	if proxy.Password != nil {
		return node.Secret(proxyPath, content, "proxy settings with a password")
	}
	return node.Text(proxyPath, content)
}
