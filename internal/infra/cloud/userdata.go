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
	//go:embed egress-link.sh
	egressLinkScript string
)

// hostKey is the key that a machine gets in its user data, and is known by at first contact.
type hostKey struct {
	private ed25519.PrivateKey
	line    string
}

// injectedKey derives that key from the seed in the machine's record.
func injectedKey(seed string) hostKey {
	digest := sha256.Sum256([]byte(seed))
	private := ed25519.NewKeyFromSeed(digest[:])
	public, _ := ssh.NewPublicKey(private.Public()) // it fails only for another kind of key
	return hostKey{private, host.KeyLine(public)}
}

// maskedUserData is infra.Layout.UserData.
func (o *observed) maskedUserData(machine string, join infra.JoinConfig) ([]byte, error) {
	m := o.machine(machine)
	if m == nil {
		return nil, fmt.Errorf("the cluster has no server for %s", machine)
	}
	return o.userData(m, hostKey{}, join)
}

// userData renders what the machine boots with. A zero key is masked.
func (o *observed) userData(m *machine, key hostKey, join infra.JoinConfig) ([]byte, error) {
	boot := firstboot.Machine{
		Name:          m.Node,
		LoginKeys:     append([]string{o.account.LoginKey}, o.userKeys...),
		HostKey:       "(masked) first host key\n",
		PublicHostKey: "(masked)",
	}
	if key.private != nil {
		block, err := ssh.MarshalPrivateKey(key.private, "")
		if err != nil {
			return nil, err
		}
		boot.HostKey = string(pem.EncodeToMemory(block))
		boot.PublicHostKey = key.line
	}
	o.addEgress(&boot, m, join.Unit)
	if join.Unit != "" {
		boot.Files = append(boot.Files, join.Files...)
		boot.Units = append(boot.Units, join.Unit)
	}
	return boot.Render(firstboot.FormatFor(o.expectedFacts(m).OS.Family))
}

// addEgress has the bastion masquerade for the private machines, and has a private machine route through it before it joins.
func (o *observed) addEgress(boot *firstboot.Machine, m *machine, joinUnit string) {
	var prelude string
	var args []string
	masqueraded := o.file.Network
	if o.properties.EgressLink != nil {
		onLink := o.properties.EgressLink(m.Address)
		prelude = egressLinkScript
		args = append(args, onLink.String())
		masqueraded = onLink.Masked()
	}
	switch {
	case m.isBastion():
		args = append(args, masqueraded.String())
		atBoot(boot, "masquerade", "Pass on the private machines' traffic", prelude+masqueradeScript, "", args...)
	case m.wanted.Private && o.properties.Gateway != nil:
		args = append(args, o.properties.Gateway(o.machine(bastionSlot).Address).String())
		for _, resolver := range o.properties.Resolvers {
			args = append(args, resolver.String())
		}
		atBoot(boot, "gateway", "Reach the internet through the bastion", prelude+gatewayScript, joinUnit, args...)
	}
}

// atBoot has the script run at every boot. Its arguments are addresses, which need no quoting.
func atBoot(boot *firstboot.Machine, name, description, script, before string, args ...string) {
	path := "/etc/slipway/" + name + ".sh"
	unit := "slipway-" + name + ".service"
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
