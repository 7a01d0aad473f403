package aws

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"k8s.io/utils/ptr"

	"slipway/internal/fail"
	"slipway/internal/infra/aws/request"
	"slipway/internal/infra/cloud"
	"slipway/internal/plan"
)

const longestRoleName = 64

// profileState is an instance profile and the role of the same name, whoever owns them.
type profileState struct {
	role    *types.Role
	profile *types.InstanceProfile
	policy  string
}

// profileName holds the region, since IAM has one namespace for all, and a prefix that a policy can match.
func (d *driver) profileName(kind profileKind) string {
	return "slipway-" + d.Name(d.file.Region+"-"+profileKindNames[kind])
}

func profileStep(kind profileKind) string { return "infra/instance-profile/" + profileKindNames[kind] }

func profileKindOf(m *cloud.Machine) profileKind {
	if m.ControlPlane {
		return controlProfile
	}
	return nodeProfile
}

// profileOf returns "" for the bastion, which needs none.
func (d *driver) profileOf(m *cloud.Machine) string {
	switch {
	case m.Slot == "bastion":
		return ""
	case d.file.InstanceProfile != "":
		return d.file.InstanceProfile
	}
	return d.profileName(profileKindOf(m))
}

func (d *driver) neededProfiles(desired *cloud.Desired) (needed []profileKind) {
	for _, kind := range []profileKind{controlProfile, nodeProfile} {
		if slices.ContainsFunc(desired.Machines, func(m *cloud.Machine) bool { return d.profileOf(m) == d.profileName(kind) }) &&
			d.file.InstanceProfile == "" {
			needed = append(needed, kind)
		}
	}
	return needed
}

func iamLabels(tags []types.Tag) map[string]string {
	return labelsFrom(tags, func(t types.Tag) tag { return tag{t.Key, t.Value} })
}

func (d *driver) ownsInIAM(tags []types.Tag) bool { return iamLabels(tags)[cloud.UIDLabel] == d.UID }

func (d *driver) observeProfiles(ctx context.Context, seen *observation) (err error) {
	for _, kind := range []profileKind{controlProfile, nodeProfile} {
		if name := d.profileName(kind); len(name) <= longestRoleName {
			// With a profile of the user's own, the user need not have any rights to slipway's.
			seen.profiles[kind], err = d.observeProfile(ctx, &name)
			if err != nil && (!request.Denied(err) || d.file.InstanceProfile == "") {
				return err
			}
		}
	}
	return nil
}

func (d *driver) observeProfile(ctx context.Context, name *string) (state profileState, err error) {
	if state.role, err = d.role(ctx, name); err != nil {
		return state, err
	}
	state.profile, err = d.profile(ctx, name)
	if err != nil || state.role == nil {
		return state, err
	}
	out, err := request.Read(ctx, d.iam.GetRolePolicy, &iam.GetRolePolicyInput{RoleName: name, PolicyName: new(policyName)})
	state.policy = ptr.Deref(cloud.OrZero(out).PolicyDocument, "")
	return state, request.UnlessMissing(err)
}

func (d *driver) role(ctx context.Context, name *string) (*types.Role, error) {
	out, err := request.Read(ctx, d.iam.GetRole, &iam.GetRoleInput{RoleName: name})
	return cloud.OrZero(out).Role, request.UnlessMissing(err)
}

func (d *driver) profile(ctx context.Context, name *string) (*types.InstanceProfile, error) {
	out, err := request.Read(ctx, d.iam.GetInstanceProfile, &iam.GetInstanceProfileInput{InstanceProfileName: name})
	return cloud.OrZero(out).InstanceProfile, request.UnlessMissing(err)
}

func (d *driver) checkProfiles(ctx context.Context, desired *cloud.Desired) (err error) {
	if name := d.file.InstanceProfile; name != "" {
		profile, err := d.profile(ctx, &name)
		if err == nil && len(cloud.OrZero(profile).Roles) == 0 || request.HasCode(err, "ValidationError") {
			return fail.Refused.Errorf("provider.aws.instanceProfile: there is no instance profile %q with a role", name).
				Then("give its name, not its ARN; `aws iam list-instance-profiles` lists them")
		}
		return err
	}
	for _, kind := range d.neededProfiles(desired) {
		state := d.seen.profiles[kind]
		if long := d.tooLong("role", d.profileName(kind), longestRoleName); long != nil {
			return long
		}
		if state.role != nil && !d.ownsInIAM(state.role.Tags) || state.profile != nil && !d.ownsInIAM(state.profile.Tags) {
			err = errors.Join(err, refuseForeign("role or instance profile "+d.profileName(kind)))
		}
	}
	return err
}

func (d *driver) profileSteps(desired *cloud.Desired) (steps []plan.Step) {
	for _, kind := range d.neededProfiles(desired) {
		state, subject := d.seen.profiles[kind], "instance profile "+d.profileName(kind)
		run := func(ctx context.Context) error { return d.ensureProfile(ctx, kind) }
		if state.role == nil || len(cloud.OrZero(state.profile).Roles) == 0 {
			steps = append(steps, cloud.Create(profileStep(kind), subject, "with its role", run))
			continue
		}
		labels := d.Labels(d.file.Tags)
		changes := cloud.LabelChanges("role "+d.profileName(kind), iamLabels(state.role.Tags), labels)
		changes = append(changes, cloud.LabelChanges(subject, iamLabels(state.profile.Tags), labels)...)
		if diff := plan.Diff(readable(state.policy), readable(d.policy(kind))); diff != "" {
			changes = append(changes, plan.Change{Action: plan.Update, Subject: "role " + d.profileName(kind), Diff: diff})
		}
		steps = append(steps, cloud.Repair(profileStep(kind), subject, changes, run)...)
	}
	return steps
}

func (d *driver) ensureProfile(ctx context.Context, kind profileKind) error {
	state, name := d.seen.profiles[kind], new(d.profileName(kind))
	tags := tagsAs(d.Labels(d.file.Tags), func(t tag) types.Tag { return types.Tag{Key: t.key, Value: t.value} })
	return inOrder(func() error {
		if state.role != nil {
			return request.Change(ctx, d.iam.TagRole, &iam.TagRoleInput{RoleName: name, Tags: tags})
		}
		_, err := request.CreateOnce(ctx, func() (*types.Role, error) {
			role, err := d.role(ctx, name)
			return onlyIf(d.ownsInIAM(cloud.OrZero(role).Tags), role), err
		}, func() (*types.Role, error) {
			out, err := d.iam.CreateRole(ctx, &iam.CreateRoleInput{
				RoleName: name, AssumeRolePolicyDocument: new(trustPolicy), Tags: tags,
			})
			return cloud.OrZero(out).Role, err
		})
		return err
	}, func() error {
		return request.Change(ctx, d.iam.PutRolePolicy, &iam.PutRolePolicyInput{
			RoleName: name, PolicyName: new(policyName), PolicyDocument: new(d.policy(kind)),
		})
	}, func() error {
		if state.profile != nil {
			return request.Change(ctx, d.iam.TagInstanceProfile, &iam.TagInstanceProfileInput{InstanceProfileName: name, Tags: tags})
		}
		_, err := request.CreateOnce(ctx, func() (*types.InstanceProfile, error) {
			profile, err := d.profile(ctx, name)
			return onlyIf(d.ownsInIAM(cloud.OrZero(profile).Tags), profile), err
		}, func() (*types.InstanceProfile, error) {
			out, err := d.iam.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: name, Tags: tags})
			return cloud.OrZero(out).InstanceProfile, err
		})
		return err
	}, func() error {
		if len(cloud.OrZero(state.profile).Roles) > 0 {
			return nil
		}
		// A profile holds one role, so adding it twice passes a limit.
		return request.Change(ctx, d.iam.AddRoleToInstanceProfile, &iam.AddRoleToInstanceProfileInput{
			InstanceProfileName: name, RoleName: name,
		}, "LimitExceeded", "EntityAlreadyExists")
	})
}
