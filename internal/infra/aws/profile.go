package aws

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"slipway/internal/fail"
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
func (d *driver) profileName(of duty) string {
	return "slipway-" + d.Name(d.file.Region+"-"+duties[of])
}

func profileStep(of duty) string { return "infra/instance-profile/" + duties[of] }

func dutyOf(m *cloud.Machine) duty {
	if m.ControlPlane {
		return controlDuty
	}
	return nodeDuty
}

// profileOf returns "" for the bastion, which needs none.
func (d *driver) profileOf(m *cloud.Machine) string {
	switch {
	case m.Slot == "bastion":
		return ""
	case d.file.InstanceProfile != "":
		return d.file.InstanceProfile
	}
	return d.profileName(dutyOf(m))
}

func (d *driver) dutiesOf(desired *cloud.Desired) (needed []duty) {
	for _, of := range []duty{controlDuty, nodeDuty} {
		if slices.ContainsFunc(desired.Machines, func(m *cloud.Machine) bool { return d.profileOf(m) == d.profileName(of) }) && d.file.InstanceProfile == "" {
			needed = append(needed, of)
		}
	}
	return needed
}

func iamLabels(tags []types.Tag) map[string]string {
	return labelsFrom(tags, func(t types.Tag) tag { return tag{t.Key, t.Value} })
}

func (d *driver) ownsInIAM(tags []types.Tag) bool { return iamLabels(tags)[cloud.UIDLabel] == d.UID }

func (d *driver) observeProfiles(ctx context.Context, seen *observation) (err error) {
	for _, of := range []duty{controlDuty, nodeDuty} {
		if name := d.profileName(of); len(name) <= longestRoleName {
			// With a profile of the user's own, the user need not have any rights to slipway's.
			if seen.profiles[of], err = d.observeProfile(ctx, &name); err != nil && (!denied(err) || d.file.InstanceProfile == "") {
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
	if state.profile, err = d.profile(ctx, name); err != nil || state.role == nil {
		return state, err
	}
	out, err := read(ctx, d.iam.GetRolePolicy, &iam.GetRolePolicyInput{RoleName: name, PolicyName: new(policyName)})
	state.policy = cloud.Value(cloud.Value(out).PolicyDocument)
	return state, unlessMissing(err)
}

func (d *driver) role(ctx context.Context, name *string) (*types.Role, error) {
	out, err := read(ctx, d.iam.GetRole, &iam.GetRoleInput{RoleName: name})
	return cloud.Value(out).Role, unlessMissing(err)
}

func (d *driver) profile(ctx context.Context, name *string) (*types.InstanceProfile, error) {
	out, err := read(ctx, d.iam.GetInstanceProfile, &iam.GetInstanceProfileInput{InstanceProfileName: name})
	return cloud.Value(out).InstanceProfile, unlessMissing(err)
}

func (d *driver) checkProfiles(ctx context.Context, desired *cloud.Desired) (err error) {
	if name := d.file.InstanceProfile; name != "" {
		profile, err := d.profile(ctx, &name)
		if err == nil && len(cloud.Value(profile).Roles) == 0 || is(err, "ValidationError") {
			return fail.Refused.Errorf("provider.aws.instanceProfile: there is no instance profile %q with a role", name).
				Then("give its name, not its ARN; `aws iam list-instance-profiles` lists them")
		}
		return err
	}
	for _, of := range d.dutiesOf(desired) {
		state := d.seen.profiles[of]
		if long := d.tooLong("role", d.profileName(of), longestRoleName); long != nil {
			return long
		}
		if state.role != nil && !d.ownsInIAM(state.role.Tags) || state.profile != nil && !d.ownsInIAM(state.profile.Tags) {
			err = errors.Join(err, stranger("role or instance profile "+d.profileName(of)))
		}
	}
	return err
}

func (d *driver) profileSteps(desired *cloud.Desired) (steps []plan.Step) {
	for _, of := range d.dutiesOf(desired) {
		state, subject := d.seen.profiles[of], "instance profile "+d.profileName(of)
		run := func(ctx context.Context) error { return d.settleProfile(ctx, of) }
		if state.role == nil || len(cloud.Value(state.profile).Roles) == 0 {
			steps = append(steps, cloud.Create(profileStep(of), subject, "with its role", run))
			continue
		}
		labels := d.Labels(d.file.Tags)
		changes := append(cloud.LabelChanges("role "+d.profileName(of), iamLabels(state.role.Tags), labels), cloud.LabelChanges(subject, iamLabels(state.profile.Tags), labels)...)
		if diff := plan.Diff(readable(state.policy), readable(d.policy(of))); diff != "" {
			changes = append(changes, plan.Change{Action: plan.Update, Subject: "role " + d.profileName(of), Diff: diff})
		}
		steps = append(steps, cloud.Repair(profileStep(of), subject, changes, run)...)
	}
	return steps
}

func (d *driver) settleProfile(ctx context.Context, of duty) error {
	state, name := d.seen.profiles[of], new(d.profileName(of))
	tags := tagsAs(d.Labels(d.file.Tags), func(t tag) types.Tag { return types.Tag{Key: t.key, Value: t.value} })
	return inOrder(func() error {
		if state.role != nil {
			return change(ctx, d.iam.TagRole, &iam.TagRoleInput{RoleName: name, Tags: tags})
		}
		_, err := once(ctx, func() (*types.Role, error) {
			role, err := d.role(ctx, name)
			return onlyIf(d.ownsInIAM(cloud.Value(role).Tags), role), err
		}, func() (*types.Role, error) {
			out, err := d.iam.CreateRole(ctx, &iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: new(trustPolicy), Tags: tags})
			return cloud.Value(out).Role, err
		})
		return err
	}, func() error {
		return change(ctx, d.iam.PutRolePolicy, &iam.PutRolePolicyInput{RoleName: name, PolicyName: new(policyName), PolicyDocument: new(d.policy(of))})
	}, func() error {
		if state.profile != nil {
			return change(ctx, d.iam.TagInstanceProfile, &iam.TagInstanceProfileInput{InstanceProfileName: name, Tags: tags})
		}
		_, err := once(ctx, func() (*types.InstanceProfile, error) {
			profile, err := d.profile(ctx, name)
			return onlyIf(d.ownsInIAM(cloud.Value(profile).Tags), profile), err
		}, func() (*types.InstanceProfile, error) {
			out, err := d.iam.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: name, Tags: tags})
			return cloud.Value(out).InstanceProfile, err
		})
		return err
	}, func() error {
		if len(cloud.Value(state.profile).Roles) > 0 {
			return nil
		}
		// A profile holds one role, so adding it twice passes a limit.
		return change(ctx, d.iam.AddRoleToInstanceProfile, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: name}, "LimitExceeded", "EntityAlreadyExists")
	})
}
