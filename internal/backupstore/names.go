package backupstore

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"slipway/internal/backupfile"
)

const (
	extension  = ".backup"
	timeLayout = "20060102T150405Z"
)

// Series is why a backup was taken, which its name shows. Each series is pruned apart from the others.
type Series int

const (
	// Requested backups are named CLUSTER-TIME-UID.backup.
	Requested Series = iota
	// BeforeUpgrade backups are named automatic-TIME-VERSION-UID.backup.
	BeforeUpgrade
	// BeforeRestore backups are named before-restore-TIME.backup.
	BeforeRestore
)

var namePatterns = map[Series]*regexp.Regexp{
	Requested:     regexp.MustCompile(`^(?P<cluster>[a-z0-9-]+)-(?P<time>\d{8}T\d{6}Z)-(?P<uid>[a-z0-9]{1,8})\.backup$`),
	BeforeUpgrade: regexp.MustCompile(`^automatic-(?P<time>\d{8}T\d{6}Z)-\d[^ ]*-(?P<uid>[a-z0-9]{1,8})\.backup$`),
	BeforeRestore: regexp.MustCompile(`^before-restore-(?P<time>\d{8}T\d{6}Z)\.backup$`),
}

// generatedName is what a name that slipway chose says. Not every series gives the cluster and the UID.
type generatedName struct {
	series Series
	owner  Owner
	taken  time.Time
}

func (s Series) name(m backupfile.Manifest) string {
	taken := m.Taken.UTC().Format(timeLayout)
	switch s {
	case BeforeUpgrade:
		return "automatic-" + taken + "-" + m.Versions.Kubernetes + "-" + shortUID(m.UID) + extension
	case BeforeRestore:
		return "before-restore-" + taken + extension
	default:
		return m.Cluster + "-" + taken + "-" + shortUID(m.UID) + extension
	}
}

func parseName(name string) (_ generatedName, generated bool) {
	for series, pattern := range namePatterns {
		match := pattern.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		part := func(group string) string {
			if i := pattern.SubexpIndex(group); i >= 0 {
				return match[i]
			}
			return ""
		}
		taken, err := time.Parse(timeLayout, part("time"))
		return generatedName{series, Owner{part("cluster"), part("uid")}, taken}, err == nil
	}
	return generatedName{}, false
}

// hasExtension reports whether a name is that of one backup.
func hasExtension(name string) bool { return strings.HasSuffix(strings.ToLower(name), extension) }

// shortUID is enough of a UID to tell a cluster from an earlier one of the same name.
func shortUID(uid string) string { return fmt.Sprintf("%.8s", uid) }

// Owner is the cluster that a backup is of. A field that is not known is empty.
type Owner struct{ Cluster, UID string }

func ownerOf(m backupfile.Manifest) Owner { return Owner{m.Cluster, m.UID} }

// mayBe reports whether nothing that is known of the two sets them apart.
func (o Owner) mayBe(other Owner) bool {
	agree := func(a, b string) bool { return a == "" || b == "" || a == b }
	return agree(o.Cluster, other.Cluster) && agree(shortUID(o.UID), shortUID(other.UID))
}
