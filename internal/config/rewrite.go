package config

import (
	"bytes"
	"errors"
	"strings"

	"go.yaml.in/yaml/v4"
)

// WithVersions returns a cluster file that names no other Kubernetes or etcd than these.
// A file that already agrees with them is returned byte for byte.
func WithVersions(text []byte, kubernetes, etcd string) ([]byte, error) {
	r := newReport("the cluster file")
	root := parseDocument(r, text)
	if root == nil {
		return nil, r.err()
	}
	section := valueOf(root, "kubernetes")
	kubernetesChanged := setVersion(valueOf(section, "version"), kubernetes)
	etcdChanged := setVersion(valueOf(valueOf(section, "components"), "etcd"), etcd)
	if !kubernetesChanged && !etcdChanged {
		return text, nil
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(root), encoder.Close())
	return out.Bytes(), err
}

// valueOf returns the value of a mapping's key, or nil.
func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}

// setVersion replaces a written version that does not cover the given one, and reports whether it did.
func setVersion(written *yaml.Node, version string) bool {
	if written == nil || isNull(written) || written.Value == "" {
		return false
	}
	pinned := strings.TrimPrefix(strings.ToLower(written.Value), "v")
	if version == pinned || strings.HasPrefix(version, pinned+".") || strings.HasPrefix(version, pinned+"+") {
		return false
	}
	written.Kind, written.Tag, written.Value = yaml.ScalarNode, "!!str", version
	return true
}
