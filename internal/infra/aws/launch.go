package aws

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/fail"
	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
)

const (
	userDataLimit = 16 << 10
	// tokensPerMachine bounds how many of one machine's instances may die before it is recorded.
	tokensPerMachine = 20
)

func (d *driver) Launch(ctx context.Context, m *cloud.Machine, userData []byte) (none cloud.Server, err error) {
	id := cloud.OrZero(m.Server).ID
	if id == "" {
		if id, err = d.create(ctx, m, userData); err != nil {
			return none, err
		}
	}
	return d.start(ctx, m, id)
}

func ended(instance types.Instance) bool {
	return stateOf(instance) == types.InstanceStateNameTerminated || stateOf(instance) == types.InstanceStateNameShuttingDown
}

// create moves on to the machine's next token when one is spent on an instance that has ended, since AWS would
// answer with that instance for good. The fixed address rules out two that live.
func (d *driver) create(ctx context.Context, m *cloud.Machine, userData []byte) (string, error) {
	if len(userData) > userDataLimit {
		return "", fail.Failed.Errorf("the user data has %d bytes, and AWS takes %d", len(userData), userDataLimit).
			Then("list fewer provider.aws.sshKeys")
	}
	in, err := d.launchRequest(ctx, m, userData)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(m.Token))
	for n := range tokensPerMachine {
		in.ClientToken = new(fmt.Sprintf("%x-%d", sum[:24], n))
		instance, err := d.run(ctx, m, in)
		switch {
		case request.HasCode(err, "IdempotentParameterMismatch", "IdempotentInstanceTerminated"):
		case err != nil:
			return "", err
		case !ended(*instance):
			return ptr.Deref(instance.InstanceId, ""), nil
		}
	}
	return "", fmt.Errorf("%d instances have been made for %s, and all have ended", tokensPerMachine, d.Name(m.Slot))
}

// run outwaits a new instance profile, and an instance that is still giving up the address.
func (d *driver) run(ctx context.Context, m *cloud.Machine, in *ec2.RunInstancesInput) (instance *types.Instance, err error) {
	waited := request.Poll(ctx, "AWS to accept "+d.Name(m.Slot), 3*time.Minute, request.PollPause, func() (string, error) {
		instance, err = request.CreateOnce(ctx, func() (*types.Instance, error) {
			found, err := d.instances(ctx, filter("client-token", *in.ClientToken))
			return cloud.First(found, always), err
		}, func() (*types.Instance, error) {
			out, err := d.ec2.RunInstances(ctx, in)
			if err == nil && len(out.Instances) == 0 {
				err = errors.New("AWS answered with no instance")
			}
			return cloud.First(cloud.OrZero(out).Instances, always), err
		})
		if request.UnknownProfile(err) || request.HasCode(err, "InvalidIPAddress.InUse") {
			return err.Error(), nil
		}
		return "", nil
	})
	return instance, cmp.Or(waited, err)
}

func (d *driver) launchRequest(ctx context.Context, m *cloud.Machine, userData []byte) (*ec2.RunInstancesInput, error) {
	image, err := d.image(ctx, m.Boot.ID, m.Boot.Arch)
	if err != nil {
		return nil, err
	}
	home := machineSubnet(m.Location, m.Private)
	nic := types.InstanceNetworkInterfaceSpecification{
		DeviceIndex: new(int32(0)), SubnetId: new(d.ids.Get(home.part())), PrivateIpAddress: new(m.Address.String()),
		AssociatePublicIpAddress: new(!m.Private), Groups: d.groupsOf(m), DeleteOnTermination: new(true),
	}
	if *d.file.PublicNet.IPv6 && d.hasIPv6(home) {
		nic.Ipv6AddressCount = new(int32(1))
	}
	in := &ec2.RunInstancesInput{
		MinCount: new(int32(1)), MaxCount: new(int32(1)), ImageId: image.ImageId, InstanceType: types.InstanceType(m.Type),
		KeyName: new(d.nameOf(d.keyPart())), UserData: new(base64.StdEncoding.EncodeToString(userData)),
		NetworkInterfaces:     []types.InstanceNetworkInterfaceSpecification{nic},
		PrivateDnsNameOptions: &types.PrivateDnsNameOptionsRequest{HostnameType: types.HostnameTypeIpName},
		// One hop keeps the user data and the role's credentials from every pod that is not on the host's network.
		MetadataOptions: &types.InstanceMetadataOptionsRequest{
			HttpEndpoint:            types.InstanceMetadataEndpointStateEnabled,
			HttpTokens:              types.HttpTokensStateRequired,
			HttpPutResponseHopLimit: new(int32(1)),
			// An account may turn this on by default, and AWS then refuses every tag with a slash in its key.
			InstanceMetadataTags: types.InstanceMetadataTagsStateDisabled,
		},
		BlockDeviceMappings: []types.BlockDeviceMapping{{DeviceName: image.RootDeviceName, Ebs: &types.EbsBlockDevice{
			VolumeType:          types.VolumeTypeGp3,
			VolumeSize:          new(int32(cmp.Or(m.Disk, defaultDisk))),
			Encrypted:           new(true),
			DeleteOnTermination: new(true),
		}}},
		TagSpecifications: tagged(d.machineLabels(m), types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface),
	}
	if m.Group != "" {
		in.Placement = &types.Placement{GroupName: new(d.nameOf(placementPart(m.Group)))}
	}
	if profile := d.profileOf(m); profile != "" {
		in.IamInstanceProfile = &types.IamInstanceProfileSpecification{Name: &profile}
	}
	return in, nil
}

// start returns once the instance runs. One that had stopped comes back with another public address.
func (d *driver) start(ctx context.Context, m *cloud.Machine, id string) (server cloud.Server, _ error) {
	started := false
	err := d.await(ctx, id, d.Name(m.Slot)+" to run", func(instance *types.Instance) (string, error) {
		if instance == nil {
			return request.ErrUnlisted.Error(), nil
		}
		server = serverOf(*instance)
		switch {
		case ended(*instance):
			return "", fail.Failed.Errorf("AWS terminated %s: %s", id, ptr.Deref(cloud.OrZero(instance.StateReason).Message, "")).
				Then("fix the cause, then run the command again")
		case stateOf(*instance) == types.InstanceStateNameStopped && !started:
			started = true
			return "it is stopped", request.Change(ctx, d.ec2.StartInstances, &ec2.StartInstancesInput{InstanceIds: []string{id}})
		case !server.Running:
			return "it is " + string(stateOf(*instance)), nil
		case !m.Private && !server.IPv4.IsValid():
			return "it has no public address", nil
		}
		return "", nil
	})
	return server, err
}

func (d *driver) Remove(ctx context.Context, m *cloud.Machine) error {
	for _, g := range d.seen.balancer.groups {
		own := slices.DeleteFunc(slices.Clone(g.targets), func(target netip.AddrPort) bool {
			return !m.ControlPlane || target.Addr() != m.Address
		})
		if err := d.deregister(ctx, g.group, own); err != nil {
			return err
		}
	}
	if m.Server == nil {
		return nil
	}
	_, err := request.Read(ctx, d.ec2.TerminateInstances, &ec2.TerminateInstancesInput{InstanceIds: []string{m.Server.ID}})
	if request.HasCode(err, "OperationNotPermitted") {
		return fail.Failed.Errorf("%w", err).Then("turn off termination protection for %s, then run the command again", m.Server.ID)
	} else if err != nil {
		return request.UnlessMissing(err)
	}
	return d.await(ctx, m.Server.ID, m.Server.Name+" to end", func(instance *types.Instance) (string, error) {
		if instance == nil || stateOf(*instance) == types.InstanceStateNameTerminated {
			return "", nil
		}
		return "it is " + string(stateOf(*instance)), nil
	})
}
