package config

import (
	"net/netip"
	"slices"
)

// Linode makes instances in an Akamai Cloud account.
type Linode struct {
	Region string   `json:"region" jsonschema:"required" jsonschema_description:"Where the instances are, such as us-east. It cannot change."`
	Tags   []string `json:"tags,omitempty" jsonschema_description:"Tags of 3 to 50 characters, for everything that slipway makes and that takes them."`
	Cloud
}

var _ cloudSettings = (*Linode)(nil)

func (*Linode) traits() cloudTraits {
	return cloudTraits{
		title:           "Linode",
		nodeType:        "g6-standard-2",
		bastionType:     "g6-nanode-1",
		smallestNetwork: 24,
		reservedNetwork: netip.MustParsePrefix("192.168.128.0/17"),
		csiNeedsCCM:     true,
		starterPlace:    "region: us-ord",
		credentials:     "LINODE_TOKEN",
	}
}

func (l *Linode) check(r *report, path string) {
	checkWord(r, field(path, "region"), &l.Region, "us-east")
	l.Locations = []string{l.Region}
	l.Cloud.Region = l.Region
	for i, tag := range l.Tags {
		at := item(field(path, "tags"), i)
		if len(tag) < 3 || len(tag) > 50 || hasControl(tag) {
			r.reject(at, "%s is not a tag; use 3 to 50 characters on one line", quote(tag))
		}
		checkOwnLabel(r, at, tag)
	}
	l.Tags = slices.Compact(slices.Sorted(slices.Values(l.Tags)))
}

func (l *Linode) checkLocation(r *report, path string, location *string) {
	checkWord(r, path, location, l.Region)
	if *location != l.Region && r.valid("provider.linode.region") {
		r.reject(path, "a Linode VPC lies in one region, %s; remove location", l.Region)
	}
}
