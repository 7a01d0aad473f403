package rke2

import (
	"net/url"

	"sigs.k8s.io/yaml"

	"slipway/internal/distro"
	"slipway/internal/distro/base"
	"slipway/internal/node"
)

type mirror struct {
	Endpoints []string `json:"endpoint"`
}

// access is how one host is dialled.
type access struct {
	Auth struct {
		Username string `json:"username"`
		Password string `json:"password"`
	} `json:"auth,omitzero"`
	TLS struct {
		CAFile string `json:"ca_file"`
	} `json:"tls,omitzero"`
}

func registryFiles(c *distro.Cluster) (files []node.File, _ error) {
	if c.Config.Registries == nil {
		return nil, nil
	}
	all := struct {
		Mirrors map[string]mirror `json:"mirrors,omitempty"`
		Configs map[string]access `json:"configs,omitempty"`
	}{map[string]mirror{}, map[string]access{}}
	secret := false
	for _, registry := range c.Config.Registries {
		own := all.Configs[registry.Host]
		if registry.Password != nil {
			own.Auth.Username, own.Auth.Password, secret = registry.Username, registry.PasswordFrom(c.Value), true
		}
		if registry.CA != nil {
			own.TLS.CAFile = configDir + "/registries/" + registry.Host + ".pem"
			files = append(files, node.Certificate(own.TLS.CAFile, registry.Certificates(c.Value), "CA certificate of "+registry.Host))
		}
		if own != (access{}) {
			all.Configs[registry.Host] = own
		}
		for _, address := range registry.Mirrors {
			all.Mirrors[registry.Host] = mirror{registry.Mirrors}
			if u, err := url.Parse(address); err == nil && registry.CA != nil {
				theirs := all.Configs[u.Host]
				theirs.TLS = own.TLS
				all.Configs[u.Host] = theirs
			}
		}
	}
	text, err := yaml.Marshal(all)
	file := node.Text(configDir+"/registries.yaml", base.Header+string(text))
	if secret {
		file = node.Secret(file.Path, string(file.Content), "registries, with their passwords")
	}
	return append(files, file), err
}
