package model

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/hostinfo"
	"slipway/internal/infra"
	"slipway/internal/kubeobj"
)

// JoinTokenLife is how long the token in one machine's user data is valid. It covers a slow boot and slow downloads.
const JoinTokenLife = time.Hour

// JoinRequest describes a pool's way into the cluster, for machines of that architecture and family.
func JoinRequest(
	pool *config.Pool, arch string, family hostinfo.Family, token kubeobj.Token, digest func(artifact.Ref) (string, error),
) distro.JoinRequest {
	expected := hostinfo.Typical(arch, "")
	expected.OS.Family = family
	return distro.JoinRequest{Pool: pool, Expected: expected, Token: token.String(), Expires: token.Expires, Digest: digest}
}

// JoinConfig returns what a cloud's machine needs in its user data, to join the cluster at its first boot.
func (s *Spec) JoinConfig(
	cluster *distro.Cluster, n *distro.Node, token kubeobj.Token, digest func(artifact.Ref) (string, error),
) (infra.JoinConfig, error) {
	// A taint keeps pods off the machine until its token is gone. Under the builtin network every such worker has it already.
	pool := *n.Pool
	if s.Config.Network.CNI != config.CNIBuiltin {
		pool.Taints = append(slices.Clone(pool.Taints), distro.Unadopted())
	}
	files, err := s.Distro.Joining(cluster).Files(JoinRequest(&pool, n.Facts.Arch, n.Facts.OS.Family, token, digest))
	return infra.JoinConfig{Files: files, Unit: distro.JoinUnit}, err
}

// SampleUserData returns what a cloud's machine would boot with. The token and the programs' digests are stand-ins of the real size.
func (s *Spec) SampleUserData(d *Draft, n *distro.Node) ([]byte, error) {
	var join infra.JoinConfig
	if n.Pool.JoinsItself() {
		digest := func(ref artifact.Ref) (string, error) {
			return fmt.Sprintf("%x", sha256.Sum256([]byte(ref.String()))), nil
		}
		var err error
		join, err = s.JoinConfig(&d.Cluster, n, kubeobj.Token{ID: "masked", Secret: "(a join token)"}, digest)
		if err != nil {
			return nil, err
		}
	}
	return d.stage.Layout.UserData(n.Name, join)
}
