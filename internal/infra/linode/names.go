package linode

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

const (
	longestTag        = 50
	longestLabel      = 64
	longestShortLabel = 32 // of firewalls, NodeBalancers and their nodes

	// privateTag tells a private Linode from others, since each has a public address whether or not it is connected.
	privateTag = "slipway/private"
)

var labelPattern = regexp.MustCompile(`^[a-z](-?[a-z0-9]){2,}$`)

// checkLabel returns what is wrong with the label, if anything.
func checkLabel(kind, label string, longest int) []string {
	switch {
	case len(label) > longest:
		return []string{
			fmt.Sprintf("the %s's name, %s, has %d characters and Linode allows %d; shorten the name of the cluster or the pool",
				kind, label, len(label), longest),
		}
	case !labelPattern.MatchString(label):
		return []string{
			fmt.Sprintf("the %s's name, %s, must start with a letter and hold no two hyphens in a row; rename the cluster or the pool",
				kind, label),
		}
	}
	return nil
}

func foreignNameProblem(kind, label string) []string {
	return []string{
		fmt.Sprintf("the account has a %s named %s that is not this cluster's; delete or rename it, or rename the cluster",
			kind, label),
	}
}

// mark is the tag that proves ownership. A VPC has it as its description.
func (d *driver) mark() string { return cloud.UIDLabel + "=" + d.UID }

func (d *driver) owns(tags []string) bool { return slices.Contains(tags, d.mark()) }

// tags leaves out any that is too long. The Linode's name holds the same facts.
func (d *driver) tags(more ...string) []string {
	tags := slices.Concat([]string{d.mark(), cloud.ClusterLabel + "=" + d.Config.Name}, more, d.Config.Provider.Linode.Tags)
	return slices.DeleteFunc(tags, func(tag string) bool { return len(tag) > longestTag })
}

func (d *driver) machineTags(m *cloud.Machine) []string {
	if m.Private {
		return d.tags(cloud.SlotLabel+"="+m.Slot, privateTag)
	}
	return d.tags(cloud.SlotLabel + "=" + m.Slot)
}

func tagValue(tags []string, key string) string {
	for _, tag := range tags {
		if value, ok := strings.CutPrefix(tag, key+"="); ok {
			return value
		}
	}
	return ""
}

// retag returns the tags to send, which keep those that others have added, and what that changes.
func retag(subject string, have, want []string) (tags []string, changes []plan.Change) {
	tags = slices.Clone(have)
	for _, tag := range want {
		if !slices.ContainsFunc(tags, func(had string) bool { return strings.EqualFold(had, tag) }) {
			tags = append(tags, tag)
			changes = append(changes, plan.Change{Action: plan.Update, Subject: subject, Detail: "add the tag " + tag})
		}
	}
	return tags, changes
}

// groupLabel ends in the UID, since a placement group has neither tags nor a description.
func (d *driver) groupLabel(group string) string {
	name, room := d.Name(group), longestLabel-len("-"+d.UID)
	if len(name) > room {
		digest := sha256.Sum256([]byte(name))
		name = fmt.Sprintf("%s%x", name[:room-8], digest[:4])
	}
	return name + "-" + d.UID
}
