package config

import (
	"regexp"
	"slices"
	"strings"
)

// AWS makes EC2 instances.
type AWS struct {
	Region          string            `json:"region" jsonschema:"required" jsonschema_description:"Where the instances are, such as eu-west-1. It cannot change."`
	Zones           []string          `json:"zones,omitempty" jsonschema_description:"The availability zones, from a to h, over which each pool is spread. The region's a, b and c when left out."`
	Tags            map[string]string `json:"tags,omitempty" jsonschema_description:"Up to 40 tags for everything that slipway makes."`
	InstanceProfile string            `json:"instanceProfile,omitempty" jsonschema_description:"An instance profile of your own for the nodes, in place of those that slipway makes."`
	Cloud
}

var _ cloudSettings = (*AWS)(nil)

var zonePattern = regexp.MustCompile(`^[a-h]$`)

func (*AWS) traits() cloudTraits {
	return cloudTraits{
		title:           "AWS",
		nodeType:        "t3.medium",
		bastionType:     "t3.micro",
		smallestNetwork: 20,
		csiNeedsCCM:     true,
		starterPlace:    "region: eu-west-1",
		credentials:     "the AWS credentials that the aws command would use",
	}
}

func (a *AWS) check(r *report, path string) {
	checkWord(r, field(path, "region"), &a.Region, "eu-west-1")
	for i := range a.Zones {
		a.checkLocation(r, item(field(path, "zones"), i), &a.Zones[i])
	}
	if a.Zones == nil {
		a.Zones = []string{a.Region + "a", a.Region + "b", a.Region + "c"}
	}
	a.Zones = slices.Compact(slices.Sorted(slices.Values(a.Zones)))
	a.Locations = a.Zones
	a.Cloud.Region = a.Region
	for key, value := range a.Tags {
		at := field(field(path, "tags"), key)
		if key == "" || len(key) > 127 || len(value) > 256 || hasControl(key+value) {
			r.reject(at, "use a key of 1 to 127 characters and a value of up to 256, each on one line")
		} else if key == "Name" || strings.HasPrefix(strings.ToLower(key), "aws:") || strings.HasPrefix(key, "kubernetes.io/cluster/") {
			r.reject(at, "%s is set by AWS or by slipway; choose another", quote(key))
		}
		checkOwnLabel(r, at, key)
	}
	if len(a.Tags) > 40 {
		r.reject(field(path, "tags"), "there is room for 40 beside slipway's own, not %d", len(a.Tags))
	}
}

// checkLocation takes only the zones a to h, since each has a fixed part of the network.
func (a *AWS) checkLocation(r *report, path string, zone *string) {
	checkWord(r, path, zone, a.Region+"a")
	letter, ok := strings.CutPrefix(*zone, a.Region)
	if r.valid("provider.aws.region") && (!ok || !zonePattern.MatchString(letter)) {
		r.reject(path, "%s is not a zone of %s; use the region's name and a letter from a to h", quote(*zone), a.Region)
	}
}
