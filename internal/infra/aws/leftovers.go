package aws

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"slipway/internal/fail"
	"slipway/internal/infra/cloud"
)

// balancerOf names the load balancer, of any kind, that has the interface, or returns "".
func balancerOf(nic types.NetworkInterface) string {
	path, found := strings.CutPrefix(cloud.Value(nic.Description), "ELB ")
	if !found {
		return ""
	}
	if words := strings.Split(path, "/"); len(words) == 3 {
		return words[1]
	}
	return path
}

func (d *driver) ownBalancer(nic types.NetworkInterface) bool {
	return balancerOf(nic) == d.balancerName() && !d.seen.balancer.taken
}

// kept describes what outlasts the cluster and is paid for.
func (d *driver) kept(ctx context.Context) (kept []string, _ error) {
	var servers []string
	for _, instance := range d.seen.instances {
		if d.owns(instance.Tags) {
			servers = append(servers, cloud.Value(instance.InstanceId))
		}
	}
	searches := [][]types.Filter{d.own(), filter("tag-key", d.controllerLabel())}
	for ids := range slices.Chunk(servers, valuesPerFilter) {
		searches = append(searches, filter("attachment.instance-id", ids...))
	}
	for _, search := range searches {
		volumes, err := d.volumes(ctx, search)
		if err != nil {
			return nil, err
		}
		for _, volume := range volumes {
			going := volume.State == types.VolumeStateDeleting || volume.State == types.VolumeStateDeleted ||
				slices.ContainsFunc(volume.Attachments, func(a types.VolumeAttachment) bool { return cloud.Value(a.DeleteOnTermination) })
			if !going {
				kept = append(kept, fmt.Sprintf("volume %s, %d GB", called(volume.VolumeId, ec2Labels(volume.Tags)["Name"]), cloud.Value(volume.Size)))
			}
		}
	}
	for _, nic := range d.seen.interfaces {
		near := d.owns(cloud.Value(d.seen.vpc).Tags) || slices.ContainsFunc(d.seen.things, func(t thing) bool { return t.id == cloud.Value(nic.SubnetId) })
		if name := balancerOf(nic); name != "" && near && !d.ownBalancer(nic) {
			kept = append(kept, "load balancer "+name)
		}
		if held := cloud.Value(nic.Association); cloud.Value(held.AllocationId) != "" && slices.Contains(servers, cloud.Value(cloud.Value(nic.Attachment).InstanceId)) {
			kept = append(kept, "elastic IP "+cloud.Value(held.PublicIp))
		}
	}
	slices.Sort(kept)
	return slices.Compact(kept), nil
}

func called(id *string, name string) string {
	if name == "" {
		return cloud.Value(id)
	}
	return name + " (" + cloud.Value(id) + ")"
}

// whenFree outwaits the interfaces of the cluster's own load balancer and instances, which linger for minutes,
// but not for long anything else.
func (d *driver) whenFree(ctx context.Context, t thing, remove func() error) error {
	var unexplained time.Time
	return poll(ctx, d.subject(t.part)+" to be free", 15*time.Minute, balancerPause, func() (string, error) {
		refusal := remove()
		if !is(refusal, "DependencyViolation", "InvalidGroup.InUse", "InvalidPlacementGroup.InUse") {
			return "", refusal
		}
		strangers, lingering, err := d.blockers(ctx, t)
		switch {
		case err != nil:
			return "", err
		case strangers != nil:
			return "", fail.Failed.Errorf("it is in use by %s, which slipway did not make", strings.Join(strangers, ", ")).Then("delete that, then run the command again")
		case lingering:
			unexplained = time.Time{}
		case unexplained.IsZero():
			unexplained = time.Now()
		case time.Since(unexplained) > 2*time.Minute:
			return "", fail.Failed.Errorf("%w", refusal).Then("find what uses %s in the console and delete it, then run the command again", t.id)
		}
		return refusal.Error(), nil
	})
}

// blockers names the strangers that use the thing, and reports whether something of the cluster's own still does.
func (d *driver) blockers(ctx context.Context, t thing) (strangers []string, lingering bool, _ error) {
	search := filter("vpc-id", *d.vpcID())
	switch kindOf(t.part) {
	case "firewall":
		search = filter("group-id", t.id)
	case "subnet":
		search = filter("subnet-id", t.id)
	case "placement group", "route table":
		return nil, false, nil
	}
	nics, err := d.interfaces(ctx, search)
	for _, nic := range nics {
		switch instance := cloud.Value(nic.Attachment).InstanceId; {
		case d.ownBalancer(nic), d.owns(nic.TagSet):
			lingering = true
		case balancerOf(nic) != "":
			strangers = append(strangers, "load balancer "+balancerOf(nic))
		case cloud.Value(instance) != "":
			strangers = append(strangers, "instance "+called(instance, ec2Labels(cloud.Value(d.seen.instance(*instance)).Tags)["Name"]))
		default:
			strangers = append(strangers, "interface "+called(nic.NetworkInterfaceId, cloud.Value(nic.Description)))
		}
	}
	for _, group := range d.seen.groups {
		refers := slices.ContainsFunc(slices.Concat(group.IpPermissions, group.IpPermissionsEgress), func(p types.IpPermission) bool {
			return slices.ContainsFunc(p.UserIdGroupPairs, func(pair types.UserIdGroupPair) bool { return cloud.Value(pair.GroupId) == t.id })
		})
		if !d.owns(group.Tags) && (refers || cloud.Value(group.VpcId) == t.id && cloud.Value(group.GroupName) != "default") {
			strangers = append(strangers, "security group "+called(group.GroupId, cloud.Value(group.GroupName)))
		}
	}
	for _, s := range d.seen.subnets {
		if cloud.Value(s.VpcId) == t.id && !d.owns(s.Tags) {
			strangers = append(strangers, "subnet "+called(s.SubnetId, cmp.Or(ec2Labels(s.Tags)["Name"], cloud.Value(s.CidrBlock))))
		}
	}
	slices.Sort(strangers)
	return slices.Compact(strangers), lingering, err
}
