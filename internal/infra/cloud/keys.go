package cloud

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"slipway/internal/infra"
	"slipway/internal/plan"
)

// keySteps brings the user's keys on a machine that has booted in line with the file, since user data is read only once.
func (e *estate) keySteps(m *machine) []plan.Step {
	if m.pool == nil || m.status == infra.Absent || m.status == infra.Unusable || m.outdated != "" {
		return nil
	}
	had := strings.FieldsFunc(m.identity.Server.UserKeys, func(r rune) bool { return r == '\n' })
	revoked := slices.DeleteFunc(slices.Clone(had), func(key string) bool { return slices.Contains(e.userKeys, key) || key == e.account.LoginKey })
	changes := LineChanges("SSH keys", fingerprints(had), fingerprints(e.userKeys))
	steps := Repair(infra.MachineStep(m.Node)+"/keys", "your SSH keys", changes, func(ctx context.Context) error {
		target, err := e.locate(m.Node)
		if err == nil {
			err = e.contact.Authorize(ctx, target, e.userKeys, revoked)
		}
		if err == nil {
			_, err = e.edit(ctx, m.Node, func(id *infra.Identity) { id.Server.UserKeys = strings.Join(e.userKeys, "\n") })
		}
		return err
	}, infra.MachineStep(m.Node), infra.MachineStep(bastionSlot))
	for i := range steps {
		steps[i].Node = m.Node
	}
	return steps
}

func fingerprints(lines []string) (prints []string) {
	for _, line := range lines {
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
			prints = append(prints, ssh.FingerprintSHA256(key))
		}
	}
	return prints
}
