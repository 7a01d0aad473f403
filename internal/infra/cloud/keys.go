package cloud

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

// keySteps returns at most one step, which brings the user's keys on a machine in line with the file.
// It does so over SSH, since user data is read only at the first boot.
func (o *observed) keySteps(m *machine) []plan.Step {
	if !m.inFile() || m.status == infra.Absent || m.status == infra.Unusable || m.outdated != "" {
		return nil
	}
	installed := strings.FieldsFunc(m.identity.Server.UserKeys, func(r rune) bool { return r == '\n' })
	changes := LineChanges("SSH keys", fingerprints(installed), fingerprints(o.userKeys))
	if len(changes) == 0 {
		return nil
	}
	stillAllowed := func(key string) bool { return slices.Contains(o.userKeys, key) || key == o.account.LoginKey }
	revoked := slices.DeleteFunc(installed, stillAllowed)
	return []plan.Step{{
		ID:      infra.MachineStep(m.Node) + "/keys",
		Node:    m.Node,
		Summary: "update your SSH keys",
		Changes: changes,
		Next:    fixAndRepeat,
		Run:     func(ctx context.Context) error { return o.authorize(ctx, m.Node, revoked) },
	}}
}

// authorize installs the file's keys on the machine, takes the revoked ones off it, and records that.
func (o *observed) authorize(ctx context.Context, machine string, revoked []string) error {
	target, err := o.locate(machine)
	if err != nil {
		return err
	}
	if err := o.contact.Authorize(ctx, target, o.userKeys, revoked); err != nil {
		return err
	}
	_, err = o.editIdentity(ctx, machine, func(id *infra.Identity) { id.Server.UserKeys = strings.Join(o.userKeys, "\n") })
	return err
}

func fingerprints(lines []string) (prints []string) {
	for _, line := range lines {
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
			prints = append(prints, ssh.FingerprintSHA256(key))
		}
	}
	return prints
}
