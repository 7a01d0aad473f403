package config

import (
	"net/netip"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	maxDNSLabel = validation.DNS1123LabelMaxLength

	notDNSLabel = "is not a DNS label; use up to 63 lower-case letters, digits and inner hyphens"
	notLabelKey = "is not a valid key; use an optional DNS name and /, then up to 63 letters, digits and inner - _ ."
	notLabelVal = "is not a valid value; use up to 63 letters, digits and inner - _ ."
)

func isDNSLabel(s string) bool   { return len(validation.IsDNS1123Label(s)) == 0 }
func isLabelKey(s string) bool   { return len(validation.IsQualifiedName(s)) == 0 }
func isLabelValue(s string) bool { return len(validation.IsValidLabelValue(s)) == 0 }
func hasControl(s string) bool   { return strings.ContainsFunc(s, unicode.IsControl) }

// canonicalDomain lowers a DNS name and drops its final dot.
func canonicalDomain(name string) (string, bool) {
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if len(name) > validation.DNS1123SubdomainMaxLength {
		return "", false
	}
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if !isDNSLabel(label) {
			return "", false
		}
	}
	// A name that ends in a number is a mistyped address, such as 10.0.0.256.
	return name, strings.Trim(labels[len(labels)-1], "0123456789") != ""
}

// canonicalHost gives an IP address or a DNS name its usual spelling.
func canonicalHost(host string) (string, bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String(), addr.Zone() == ""
	}
	return canonicalDomain(host)
}
