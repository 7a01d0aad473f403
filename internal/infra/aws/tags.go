package aws

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

// partLabel says which of the cluster's resources this is, as KIND/NAME. AWS's own Name is free for anyone to change.
const partLabel = "slipway/part"

const (
	networkPart   = "network/vpc"
	gatewayPart   = "internet gateway/gateway"
	publicRoutes  = "route table/public"
	privateRoutes = "route table/private"
	// Every machine is in clusterGroup, and the API's load balancer in balancerGroup.
	clusterGroup  = "firewall/cluster"
	balancerGroup = "firewall/api"
)

func firewallPart(name string) string { return "firewall/" + name }

func placementPart(group string) string { return "placement group/" + group }

func kindOf(part string) string {
	kind, _, _ := strings.Cut(part, "/")
	return kind
}

// nameOf is what AWS calls the part.
func (d *driver) nameOf(part string) string {
	if part == networkPart {
		return d.Config.Name
	}
	_, name, _ := strings.Cut(part, "/")
	return d.Name(name)
}

// subject is what the plan calls the part. A key pair's name varies with the key, which is new in each first plan.
func (d *driver) subject(part string) string {
	if kindOf(part) == keyKind {
		return keyKind + " " + d.Name("login")
	}
	return kindOf(part) + " " + d.nameOf(part)
}

func stepID(part string) string { return "infra/" + strings.ReplaceAll(part, " ", "-") }

// controllerLabel is how the cloud controller knows its cluster's instances, its subnets, and the one security
// group of an instance that it may add rules to.
func (d *driver) controllerLabel() string { return "kubernetes.io/cluster/" + d.Config.Name }

func (d *driver) labelsOf(part string) map[string]string {
	labels := d.Labels(d.file.Tags)
	labels["Name"], labels[partLabel] = d.nameOf(part), part
	if strings.HasPrefix(part, "subnet/"+balancers.String()) {
		labels[d.controllerLabel()], labels["kubernetes.io/role/elb"], labels["kubernetes.io/role/internal-elb"] = "owned", "1", "1"
	}
	if part == clusterGroup {
		labels[d.controllerLabel()] = "owned"
	}
	return labels
}

func (d *driver) machineLabels(m *cloud.Machine) map[string]string {
	labels := d.Labels(d.file.Tags)
	labels["Name"], labels[cloud.SlotLabel], labels[d.controllerLabel()] = d.Name(m.Slot), m.Slot, "owned"
	return labels
}

// Each service has a type of its own for the same tag.
type tag = struct{ key, value *string }

func tagsAs[T any](labels map[string]string, convert func(tag) T) (tags []T) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		tags = append(tags, convert(tag{&key, new(labels[key])}))
	}
	return tags
}

func labelsFrom[T any](tags []T, convert func(T) tag) map[string]string {
	labels := map[string]string{}
	for _, each := range tags {
		labels[ptr.Deref(convert(each).key, "")] = ptr.Deref(convert(each).value, "")
	}
	return labels
}

func ec2Tags(labels map[string]string) []types.Tag {
	return tagsAs(labels, func(t tag) types.Tag { return types.Tag{Key: t.key, Value: t.value} })
}

func ec2Labels(tags []types.Tag) map[string]string {
	return labelsFrom(tags, func(t types.Tag) tag { return tag{t.Key, t.Value} })
}

// tagged has resources tagged as they are made, so that none ever exists without the UID.
func tagged(labels map[string]string, kinds ...types.ResourceType) (specifications []types.TagSpecification) {
	for _, kind := range kinds {
		specifications = append(specifications, types.TagSpecification{ResourceType: kind, Tags: ec2Tags(labels)})
	}
	return specifications
}

func (d *driver) owns(tags []types.Tag) bool { return ec2Labels(tags)[cloud.UIDLabel] == d.UID }

func (d *driver) own() []types.Filter { return filter("tag:"+cloud.UIDLabel, d.UID) }

func (d *driver) setTags(ctx context.Context, labels map[string]string, ids ...string) error {
	return request.Change(ctx, d.ec2.CreateTags, &ec2.CreateTagsInput{Resources: ids, Tags: ec2Tags(labels)})
}

// tagSteps repairs the tags of all that EC2 holds for the cluster, machines aside.
func (d *driver) tagSteps() []plan.Step {
	var changes []plan.Change
	var stale []resource
	for _, t := range d.seen.resources {
		if differences := cloud.LabelChanges(d.subject(t.part), t.labels, d.labelsOf(t.part)); differences != nil &&
			!d.isDuplicate(t) {
			changes = append(changes, differences...)
			stale = append(stale, t)
		}
	}
	return cloud.Repair("infra/tags", "tags", changes, func(ctx context.Context) error {
		for _, t := range stale {
			if err := d.setTags(ctx, d.labelsOf(t.part), t.id); err != nil {
				return err
			}
		}
		return nil
	})
}
