package config

import (
	"regexp"
	"strconv"
	"strings"
)

const maxShown = 100

// Both run to the last @, because passwords hold @ and / more often than URLs allow.
var (
	urlCredentials  = regexp.MustCompile(`(?s)(://).*@`)
	bareCredentials = regexp.MustCompile(`(?s)^.*@`)
)

// safe makes text from the file fit for a message: short, and with no credentials or private key.
func safe(text string) string {
	if isKeyMaterial(text) {
		return "(key material)"
	}
	if urlCredentials.MatchString(text) {
		text = hideURLCredentials(text)
	} else {
		text = bareCredentials.ReplaceAllString(text, "***@")
	}
	if len(text) > maxShown {
		text = strings.ToValidUTF8(text[:maxShown], "") + "..."
	}
	return text
}

func quote(text string) string { return strconv.Quote(safe(text)) }

func hideURLCredentials(text string) string { return urlCredentials.ReplaceAllString(text, "$1***@") }

func isKeyMaterial(text string) bool {
	const encodedPEM = "LS0tLS1CRUdJTi" // -----BEGIN in base64, as kubeconfigs and Secrets hold it
	upper := strings.ToUpper(text)
	return strings.Contains(upper, "-----BEGIN") || strings.Contains(upper, "AGE-SECRET-KEY-") ||
		strings.Contains(upper, "AGE-PLUGIN-") || strings.Contains(text, encodedPEM)
}
