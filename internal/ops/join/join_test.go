package join

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	ignition "github.com/coreos/ignition/v2/config/v3_3"
	"gotest.tools/v3/assert"

	"slipway/internal/artifact"
	"slipway/internal/distro"
	"slipway/internal/distro/distrotest"
	"slipway/internal/distro/kubeadm"
	"slipway/internal/distro/plain"
	"slipway/internal/distro/rke2"
	"slipway/internal/fail"
	"slipway/internal/firstboot"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/ops"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/supply"
)

const canary = "CANARY"

// anyArtifact has every artifact, with the same digest.
type anyArtifact struct{ artifact.Source }

func (anyArtifact) Fetch(context.Context, artifact.Ref) (artifact.File, error) {
	return artifact.File{SHA256: fmt.Sprintf("%x", sha256.Sum256(nil))}, nil
}

// describe returns a cluster with real keys, whose nodes each run a load balancer, which makes for the most user data.
func describe(t *testing.T, d distro.Distribution, file string) *distro.Cluster {
	t.Setenv("PASSWORD", canary)
	c := distrotest.DescribeFor(t, d, file)
	c.Endpoint = distro.NodeBalancer
	c.Value = c.Config.ReadSecrets(plan.Unknown)
	var err error
	c.Secrets, err = pki.NewSecrets(c.Config.PKI, time.Now())
	assert.NilError(t, err)
	return c
}

// render returns the user data of the pool "work", and the files in it.
func render(t *testing.T, d distro.Distribution, c *distro.Cluster, format firstboot.Format) (data []byte, files []node.File, err error) {
	env := &ops.Env{
		Config: c.Config, Spec: &model.Spec{Config: c.Config}, Store: record.NewStore(nil, false),
		Supply: &supply.Supply{Source: anyArtifact{}},
	}
	assert.NilError(t, env.Store.Begin("local", c.Versions))
	s := &session{cluster: c, token: kubeobj.NewToken(nil, time.Now())}
	s.joining.Files = func(request distro.JoinRequest) ([]node.File, error) {
		files, err = d.Joining(c).Files(request)
		return files, err
	}
	pool, err := env.Spec.WorkerPool("Work")
	assert.NilError(t, err)
	data, err = s.render(t.Context(), env, pool, UserDataRequest{Format: format, Arch: "amd64"})
	return data, files, err
}

func TestUserDataIsSmallValidAndHoldsNothingLasting(t *testing.T) {
	const site = `pki: {algorithm: rsa-2048}
network: {cni: none}
artifacts: {mirror: 'https://mirror.example.com/artifacts/'}
proxy: {url: 'http://proxy.example.com', username: a, password: {env: PASSWORD}}
registries: [{host: docker.io, mirrors: ['https://mirror.example.com'], username: a, password: {env: PASSWORD}}]
pools:
  - {name: cp, roles: [control-plane, etcd]}
  - {name: work, roles: [worker], count: 0, files: [{path: /etc/key, from: {env: PASSWORD}}]}
`
	distributions := map[string]distro.Distribution{
		"plain": plain.Distribution{}, "kubeadm": kubeadm.Distribution{}, "rke2": rke2.Distribution{},
	}
	for name, d := range distributions {
		c := describe(t, d, site+"kubernetes: {distribution: "+name+"}")
		for _, format := range []firstboot.Format{firstboot.CloudConfig, firstboot.Ignition} {
			t.Run(fmt.Sprint(name, " ", format), func(t *testing.T) {
				// User data that is too large for a cloud is an error.
				data, files, err := render(t, d, c, format)
				assert.NilError(t, err)
				var all string
				for _, f := range files {
					all += string(f.Content)
					assert.Check(t, !f.IsSecret() || strings.HasSuffix(f.Path, "/token"), f.Path)
				}
				for _, secret := range []string{canary, "PRIVATE KEY", "auth =", c.Secrets.AgentToken, c.Secrets.ServerToken} {
					assert.Check(t, !strings.Contains(all, secret), secret)
				}
				assert.Check(t, strings.Contains(all, "from https://mirror.example.com/artifacts/"), "it downloads from the mirror")
				if format == firstboot.Ignition {
					_, report, err := ignition.Parse(data)
					assert.NilError(t, err)
					assert.Equal(t, report.String(), "")
					assert.Check(t, !strings.Contains(all, " /usr/local/bin/"), "Flatcar's /usr is read-only")
				}
			})
		}
	}
}

func TestUserDataThatNeedsASecretIsRefused(t *testing.T) {
	const files = "files: [{path: /etc/pull.yaml, from: {env: PASSWORD}}]"
	const pools = "pools: [{name: cp, roles: [control-plane, etcd], " + files + "}, {name: work, roles: [worker], " + files + "}]\n"
	for setting, want := range map[string]string{
		"artifacts: {mirror: 'https://example.com', username: a, password: {env: PASSWORD}}":     "would need a password",
		"proxy: {url: 'http://example.com', username: a, password: {env: PASSWORD}}":             "would need a password",
		"kubernetes: {extraArgs: {kubelet: {image-credential-provider-config: /etc/pull.yaml}}}": "cannot start without /etc/pull.yaml",
	} {
		d := plain.Distribution{}
		_, _, err := render(t, d, describe(t, d, pools+setting), firstboot.CloudConfig)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, fail.KindOf(err), fail.Refused)
	}
}
