package lifecycle

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"slipway/internal/distro"
	"slipway/internal/model"
	"slipway/internal/pki"
	"slipway/internal/record"
)

// Warnings returns the warnings of a plan of apply. draft is the draft of its first stage.
func Warnings(survey *model.Survey, draft *model.Draft) []string {
	return slices.Concat(
		survey.Warnings,
		skewWarnings(survey.Inventory, survey.Versions.Kubernetes),
		survey.Removals.Warnings(),
		RotationWarnings(survey.State),
		SecurityWarnings(draft, survey.VersionWarnings),
	)
}

// KeysOf names the keys that a rotation of that kind replaces.
func KeysOf(kind pki.Kind) string {
	switch kind {
	case pki.CAs:
		return "cluster, etcd and front-proxy CAs"
	case pki.ServiceAccount:
		return "service account key"
	}
	return "encryption key"
}

// RotationWarnings names each unfinished rotation. It is for every command but the one that finishes it.
func RotationWarnings(st *record.State) (warnings []string) {
	if st.LoginRotation != (record.LoginRotation{}) {
		warnings = append(warnings,
			"the rotation of the SSH login key has stopped, so the old key may still work; slipway rotate login-key finishes it")
	}
	if st.Secrets != nil && st.Secrets.Rotation != nil {
		r := st.Secrets.Rotation
		warnings = append(warnings,
			fmt.Sprintf("the rotation of the %s has stopped at its %s stage; slipway rotate %s finishes it",
				KeysOf(r.Kind), r.Stage, r.Kind))
	}
	if st.RotatingKey != "" {
		warnings = append(warnings,
			fmt.Sprintf("the rotation of the encryption key has not finished; slipway rotate %s finishes it", pki.Encryption))
	}
	return warnings
}

// SecurityWarnings reports each version at risk that the cluster uses, and any public address between its nodes.
func SecurityWarnings(draft *model.Draft, versions []model.VersionWarning) (warnings []string) {
	for _, warning := range versions {
		if warning.Component != "haproxy" || draft.Endpoint == distro.NodeBalancer {
			warnings = append(warnings, warning.Text)
		}
	}
	return append(warnings, publicAddressWarnings(&draft.Cluster)...)
}

// publicAddressWarnings reports the nodes whose pods talk to other nodes' over a public address.
// A cloud's private network is private whatever its range.
func publicAddressWarnings(c *distro.Cluster) []string {
	nodes := c.PodNodes()
	if c.HasFirewall || len(nodes) < 2 {
		return nil
	}
	var public []string
	for _, n := range nodes {
		if isPublic(n.PrivateAddress) {
			public = append(public, fmt.Sprintf("%s (%s)", n.Name, n.PrivateAddress))
		}
	}
	if len(public) == 0 {
		return nil
	}
	return []string{"the private address is a public one on " + strings.Join(public, ", ") +
		", so pod traffic that is not encrypted can be read and forged on its way; " +
		"put the hosts on a private network or a VPN, and give each its privateAddress there before it joins"}
}

func isPublic(address string) bool {
	// Carriers and mesh VPNs use this range, which the internet does not route.
	shared := netip.MustParsePrefix("100.64.0.0/10")
	ip, err := netip.ParseAddr(address)
	return err == nil && ip.IsGlobalUnicast() && !ip.IsPrivate() && !shared.Contains(ip)
}
