package aws

import (
	_ "embed"
	"net/url"
	"strings"

	"sigs.k8s.io/yaml"
)

var (
	//go:embed policies/trust.json
	trustPolicy string
	// controlPolicy is for the cloud controller and the EBS CSI driver's controller.
	//go:embed policies/control.json
	controlPolicy string
	//go:embed policies/node.json
	nodePolicy string
)

const policyName = "slipway"

// profileKind is what an instance profile is for.
type profileKind int

const (
	controlProfile profileKind = iota
	nodeProfile
)

var profileKindNames = [...]string{controlProfile: "control", nodeProfile: "node"}

func (d *driver) policy(kind profileKind) string {
	if kind == controlProfile {
		return strings.ReplaceAll(controlPolicy, "CLUSTER", d.Config.Name)
	}
	return nodePolicy
}

// readable gives equal policies the same text, with one action a line. IAM returns them percent-encoded.
func readable(policy string) string {
	if decoded, err := url.PathUnescape(policy); err == nil {
		policy = decoded
	}
	if text, err := yaml.JSONToYAML([]byte(policy)); err == nil && policy != "" {
		return string(text)
	}
	return policy
}
