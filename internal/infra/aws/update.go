package aws

import (
	"context"
	"path"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

func (d *driver) groupsOf(m *cloud.Machine) []string {
	return []string{d.ids.Get(clusterGroup), d.ids.Get(firewallPart(m.Firewall))}
}

func (d *driver) Update(m *cloud.Machine) (changes []plan.Change, _ func(context.Context) error) {
	var repairs []func(context.Context) error
	run := func(ctx context.Context) error {
		for _, repair := range repairs {
			if err := repair(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	instance := d.seen.instance(cloud.OrZero(m.Server).ID)
	if instance == nil {
		return nil, run
	}
	subject, nic := "server "+d.Name(m.Slot), primaryInterface(*instance)
	changes = cloud.LabelChanges(subject, ec2Labels(instance.Tags), d.machineLabels(m))
	if changes != nil {
		repairs = append(repairs, func(ctx context.Context) error {
			return d.setTags(ctx, d.machineLabels(m), piecesOf(*instance)...)
		})
	}
	// A machine that has left the file has no firewall to go by.
	if m.Firewall == "" {
		return changes, run
	}
	var have []string
	for _, group := range nic.Groups {
		have = append(have, ptr.Deref(group.GroupId, ""))
	}
	if want := d.groupsOf(m); len(without(have, want))+len(without(want, have)) > 0 {
		changes = append(changes, plan.Change{
			Action:  plan.Update,
			Subject: subject,
			Detail:  "apply only " + d.subject(clusterGroup) + " and " + d.subject(firewallPart(m.Firewall)),
		})
		repairs = append(repairs, func(ctx context.Context) error {
			return request.Change(ctx, d.ec2.ModifyNetworkInterfaceAttribute, &ec2.ModifyNetworkInterfaceAttributeInput{
				NetworkInterfaceId: nic.NetworkInterfaceId, Groups: d.groupsOf(m),
			})
		})
	}
	// AWS replaces a profile only while the instance runs, so a stopped one gets its own in the next plan.
	if want := d.profileOf(m); want != "" && m.Server.Running &&
		path.Base(ptr.Deref(cloud.OrZero(instance.IamInstanceProfile).Arn, "")) != want {
		changes = append(changes, plan.Change{Action: plan.Update, Subject: subject, Detail: "use instance profile " + want})
		repairs = append(repairs, func(ctx context.Context) error { return d.setProfile(ctx, m.Server.ID, want) })
	}
	return changes, run
}

// piecesOf lists the instance, and the interface and volume that were made with it.
func piecesOf(instance types.Instance) []string {
	root := cloud.First(instance.BlockDeviceMappings, func(m types.InstanceBlockDeviceMapping) bool {
		return ptr.Deref(m.DeviceName, "") == ptr.Deref(instance.RootDeviceName, "")
	})
	ids := []string{
		ptr.Deref(instance.InstanceId, ""),
		ptr.Deref(primaryInterface(instance).NetworkInterfaceId, ""),
		ptr.Deref(cloud.OrZero(cloud.OrZero(root).Ebs).VolumeId, ""),
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}

// setProfile looks again before each attempt, since neither change can be repeated.
func (d *driver) setProfile(ctx context.Context, id, name string) error {
	profile := &types.IamInstanceProfileSpecification{Name: &name}
	_, err := cloud.Retry(ctx, request.Unsettled, func() (done struct{}, _ error) {
		in := &ec2.DescribeIamInstanceProfileAssociationsInput{
			Filters: append(filter("instance-id", id), filter("state", "associating", "associated")...),
		}
		out, err := d.ec2.DescribeIamInstanceProfileAssociations(ctx, in)
		switch current := cloud.First(cloud.OrZero(out).IamInstanceProfileAssociations, always); {
		case err != nil:
		case current == nil:
			_, err = d.ec2.AssociateIamInstanceProfile(ctx, &ec2.AssociateIamInstanceProfileInput{
				InstanceId: &id, IamInstanceProfile: profile,
			})
		case path.Base(ptr.Deref(cloud.OrZero(current.IamInstanceProfile).Arn, "")) != name:
			_, err = d.ec2.ReplaceIamInstanceProfileAssociation(ctx, &ec2.ReplaceIamInstanceProfileAssociationInput{
				AssociationId: current.AssociationId, IamInstanceProfile: profile,
			})
		}
		return done, err
	})
	return request.Explain(err)
}
