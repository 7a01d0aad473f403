package aws

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/fail"
	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
)

// balancerOf names the load balancer, of any kind, that has the interface, or returns "".
func balancerOf(nic types.NetworkInterface) string {
	path, found := strings.CutPrefix(ptr.Deref(nic.Description, ""), "ELB ")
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
			servers = append(servers, ptr.Deref(instance.InstanceId, ""))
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
				slices.ContainsFunc(volume.Attachments, func(a types.VolumeAttachment) bool {
					return ptr.Deref(a.DeleteOnTermination, false)
				})
			if !going {
				kept = append(kept, fmt.Sprintf("volume %s, %d GB", called(volume.VolumeId, ec2Labels(volume.Tags)["Name"]), ptr.Deref(volume.Size, 0)))
			}
		}
	}
	for _, nic := range d.seen.interfaces {
		near := d.owns(cloud.OrZero(d.seen.vpc).Tags) || slices.ContainsFunc(d.seen.resources, func(t resource) bool {
			return t.id == ptr.Deref(nic.SubnetId, "")
		})
		if name := balancerOf(nic); name != "" && near && !d.ownBalancer(nic) {
			kept = append(kept, "load balancer "+name)
		}
		held := cloud.OrZero(nic.Association)
		if ptr.Deref(held.AllocationId, "") != "" &&
			slices.Contains(servers, ptr.Deref(cloud.OrZero(nic.Attachment).InstanceId, "")) {
			kept = append(kept, "elastic IP "+ptr.Deref(held.PublicIp, ""))
		}
	}
	slices.Sort(kept)
	return slices.Compact(kept), nil
}

func called(id *string, name string) string {
	if name == "" {
		return ptr.Deref(id, "")
	}
	return name + " (" + ptr.Deref(id, "") + ")"
}

// whenFree outwaits the interfaces of the cluster's own load balancer and instances, which linger for minutes,
// but not for long anything else.
func (d *driver) whenFree(ctx context.Context, t resource, remove func() error) error {
	var unexplained time.Time
	return request.Poll(ctx, d.subject(t.part)+" to be free", 15*time.Minute, balancerPause, func() (string, error) {
		refusal := remove()
		if !request.HasCode(refusal, "DependencyViolation", "InvalidGroup.InUse", "InvalidPlacementGroup.InUse") {
			return "", refusal
		}
		foreign, lingering, err := d.blockers(ctx, t)
		switch {
		case err != nil:
			return "", err
		case foreign != nil:
			return "", fail.Failed.Errorf("it is in use by %s, which slipway did not make", strings.Join(foreign, ", ")).
				Then("delete that, then run the command again")
		case lingering:
			unexplained = time.Time{}
		case unexplained.IsZero():
			unexplained = time.Now()
		case time.Since(unexplained) > 2*time.Minute:
			return "", fail.Failed.Errorf("%w", refusal).
				Then("find what uses %s in the console and delete it, then run the command again", t.id)
		}
		return refusal.Error(), nil
	})
}

// blockers names the foreign resources that use this one, and reports whether something of the cluster's own still does.
func (d *driver) blockers(ctx context.Context, t resource) (foreign []string, lingering bool, _ error) {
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
		switch instance := cloud.OrZero(nic.Attachment).InstanceId; {
		case d.ownBalancer(nic), d.owns(nic.TagSet):
			lingering = true
		case balancerOf(nic) != "":
			foreign = append(foreign, "load balancer "+balancerOf(nic))
		case ptr.Deref(instance, "") != "":
			foreign = append(foreign, "instance "+called(instance, ec2Labels(cloud.OrZero(d.seen.instance(*instance)).Tags)["Name"]))
		default:
			foreign = append(foreign, "interface "+called(nic.NetworkInterfaceId, ptr.Deref(nic.Description, "")))
		}
	}
	for _, group := range d.seen.groups {
		refers := slices.ContainsFunc(slices.Concat(group.IpPermissions, group.IpPermissionsEgress), func(p types.IpPermission) bool {
			return slices.ContainsFunc(p.UserIdGroupPairs, func(pair types.UserIdGroupPair) bool {
				return ptr.Deref(pair.GroupId, "") == t.id
			})
		})
		if !d.owns(group.Tags) && (refers || ptr.Deref(group.VpcId, "") == t.id && ptr.Deref(group.GroupName, "") != "default") {
			foreign = append(foreign, "security group "+called(group.GroupId, ptr.Deref(group.GroupName, "")))
		}
	}
	for _, s := range d.seen.subnets {
		if ptr.Deref(s.VpcId, "") == t.id && !d.owns(s.Tags) {
			foreign = append(foreign, "subnet "+called(s.SubnetId, cmp.Or(ec2Labels(s.Tags)["Name"], ptr.Deref(s.CidrBlock, ""))))
		}
	}
	slices.Sort(foreign)
	return slices.Compact(foreign), lingering, err
}
