package cloud

import (
	"crypto/ed25519"
	"crypto/sha256"
	_ "embed"
	"encoding/pem"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"slipway/internal/firstboot"
	"slipway/internal/host"
	"slipway/internal/infra"
	"slipway/internal/node"
)

var (
	//go:embed masquerade.sh
	masqueradeScript string
	//go:embed gateway.sh
	gatewayScript string
	//go:embed detour.sh
	detourScript string
)

// hostKey is the one that a machine is given, to be known by at first contact.
type hostKey struct {
	private ed25519.PrivateKey
	line    string
}

func firstKey(seed string) hostKey {
	digest := sha256.Sum256([]byte(seed))
	private := ed25519.NewKeyFromSeed(digest[:])
	public, _ := ssh.NewPublicKey(private.Public()) // it fails only for another kind of key
	return hostKey{private, host.KeyLine(public)}
}

// Invite implements infra.Booter.
func (p *Provider) Invite(machine string, invitation infra.Invitation) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.invitations[machine] = invitation
}

// UserData implements infra.Booter.
func (p *Provider) UserData(machine string, invitation infra.Invitation) ([]byte, error) {
	e := p.seen
	if e.machines == nil {
		e = p.survey(nil)
	}
	return e.userData(e.machine(machine), hostKey{}, invitation)
}

func (e *estate) userData(m *machine, key hostKey, invitation infra.Invitation) ([]byte, error) {
	boot := firstboot.Machine{Name: m.Node, LoginKeys: append([]string{e.account.LoginKey}, e.userKeys...), HostKey: "(masked) first host key\n", PublicHostKey: "(masked)"}
	if key.private != nil {
		block, err := ssh.MarshalPrivateKey(key.private, "")
		if err != nil {
			return nil, err
		}
		boot.HostKey, boot.PublicHostKey = string(pem.EncodeToMemory(block)), key.line
	}
	sources, prelude, args := e.file.Network, "", []string{}
	if e.traits.Detour != nil {
		own := e.traits.Detour(m.Address)
		sources, prelude, args = own.Masked(), detourScript, []string{own.String()}
	}
	switch {
	case m.Slot == bastionSlot:
		atBoot(&boot, "masquerade", "Pass on the private machines' traffic", prelude+masqueradeScript, "", append(args, sources.String())...)
	case m.wanted.Private && e.traits.Gateway != nil:
		args = append(args, e.traits.Gateway(e.machine(bastionSlot).Address).String())
		for _, resolver := range e.traits.Resolvers {
			args = append(args, resolver.String())
		}
		atBoot(&boot, "gateway", "Reach the internet through the bastion", prelude+gatewayScript, invitation.Unit, args...)
	}
	if invitation.Unit != "" {
		boot.Files, boot.Units = append(boot.Files, invitation.Files...), append(boot.Units, invitation.Unit)
	}
	return boot.Render(firstboot.FormatFor(e.expected(m).OS.Family))
}

// atBoot has the script run at every boot. Its arguments are addresses, which need no quoting.
func atBoot(boot *firstboot.Machine, name, description, script, before string, args ...string) {
	path, unit := "/etc/slipway/"+name+".sh", "slipway-"+name+".service"
	boot.Units = append(boot.Units, unit)
	boot.Files = append(boot.Files, node.Text(path, script), node.Text("/etc/systemd/system/"+unit, fmt.Sprintf(`[Unit]
Description=%s
Wants=network-online.target
After=network-online.target
Before=%s

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -eu %s %s

[Install]
WantedBy=multi-user.target
`, description, before, path, strings.Join(args, " "))))
}
