package config

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"strings"
)

//go:embed starter.yaml
var starter string

// maxStarterName leaves room for a workspace and a node's name in a container's name.
const maxStarterName = 32

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Starter returns a commented file for a one-node local cluster. Any name will do, such as a folder's:
// it is reduced to a DNS label.
func Starter(name string) []byte {
	if !isDNSLabel(name) || len(name) > maxDNSLabel-len("-node-1") {
		name = strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-")
		name = cmp.Or(strings.TrimRight(name[:min(len(name), maxStarterName)], "-"), "demo")
	}
	// Other tools would read these as something other than text.
	if _, keyword := matchFold(name, []string{"null", "true", "false"}); keyword || name[0] <= '9' {
		name = fmt.Sprintf("%q", name)
	}
	return []byte(strings.Replace(starter, "NAME", name, 1))
}
