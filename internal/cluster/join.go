package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/firstboot"
	"slipway/internal/host"
	"slipway/internal/kube"
)

// JoinToken lets machines join as workers until it expires.
type JoinToken struct {
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
	// Servers are where a new machine reaches the API, as host:port.
	Servers []string `json:"servers"`
	// CAHash pins the cluster CA's public key.
	CAHash  string `json:"caHash"`
	Command string `json:"command,omitempty"`
}

// entry is a cluster that is ready to be given a token.
type entry struct {
	api     api
	cluster *distro.Cluster
	joining distro.Joining
	token   kube.Token
}

func (c *Cluster) openEntry(ctx context.Context, ttl time.Duration) (*entry, error) {
	if err := c.mustExist(); err != nil {
		return nil, err
	}
	layout, err := c.observe(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.refuseUnsafeEdits(layout); err != nil {
		return nil, err
	}
	e, r := &entry{}, c.ledger.read()
	if e.api, err = c.readyAPI(ctx, c.runningControlPlanes(layout)); err != nil {
		return nil, fail.Unhealthy.Errorf("%w", err).Then("see slipway status")
	}
	e.cluster = c.newDraft(layout, r.progress().Settled).final(r)
	e.joining = c.distro.Joining(e.cluster)
	e.token = kube.NewToken(e.joining.Groups, c.options.Now().Add(ttl))
	return e, nil
}

// JoinToken makes a token and stores it in the cluster.
func (c *Cluster) JoinToken(ctx context.Context, ttl time.Duration) (*JoinToken, error) {
	e, err := c.openEntry(ctx, ttl)
	if err != nil {
		return nil, err
	}
	ca, err := e.cluster.Secrets.Cluster.Certificate()
	if err != nil {
		return nil, err
	}
	token := &JoinToken{
		Token: e.token.String(), Expires: e.token.Expires, Servers: e.cluster.JoinEndpoints(),
		CAHash: fmt.Sprintf("sha256:%x", sha256.Sum256(ca.RawSubjectPublicKeyInfo)),
	}
	if e.joining.Command != nil {
		token.Command = strings.Join(e.joining.Command(token.Token, token.CAHash), " ")
	}
	return token, e.api.CreateToken(ctx, e.token)
}

// UserData is what a blank machine needs to join a pool.
type UserData struct {
	Content string    `json:"userData"`
	Expires time.Time `json:"expires"`
}

// UserData makes a token for it, which is stored only once all else has worked.
// With once, the first machine that joins deletes the token.
func (c *Cluster) UserData(
	ctx context.Context, poolName string, format firstboot.Format, arch string, ttl time.Duration, once bool,
) (*UserData, error) {
	pool, err := c.workerPool(poolName)
	if err != nil {
		return nil, err
	}
	e, err := c.openEntry(ctx, ttl)
	if err != nil {
		return nil, err
	}
	e.token.InUserData, e.token.SingleUse = true, once
	content, err := c.userData(ctx, e, pool, format, arch)
	if err != nil {
		return nil, err
	}
	return &UserData{string(content), e.token.Expires}, e.api.CreateToken(ctx, e.token)
}

func (c *Cluster) userData(ctx context.Context, e *entry, pool *config.Pool, format firstboot.Format, arch string) ([]byte, error) {
	if err := c.config.CheckSecrets(); err != nil {
		return nil, err
	}
	family := host.Debian
	if format == firstboot.Ignition {
		family = host.Flatcar
	}
	files, err := e.joining.Files(newInvitation(pool, arch, family, e.token, c.digestOf(ctx)))
	if err != nil {
		return nil, err
	}
	return firstboot.Machine{LoginKeys: []string{host.KeyLine(c.login.PublicKey())}, Files: files, Units: []string{distro.JoinUnit}}.Render(format)
}

func newInvitation(pool *config.Pool, arch string, family host.Family, token kube.Token, digest func(artifact.Ref) (string, error)) distro.JoinRequest {
	expected := host.Typical(arch, "")
	expected.OS.Family = family
	return distro.JoinRequest{Pool: pool, Expected: expected, Token: token.String(), Expires: token.Expires, Digest: digest}
}

func (c *Cluster) digestOf(ctx context.Context) func(artifact.Ref) (string, error) {
	return func(ref artifact.Ref) (string, error) {
		file, err := c.source.Fetch(ctx, ref)
		return file.SHA256, err
	}
}

// workerPool finds a pool that machines may join by themselves. Any other role would hand them keys.
func (c *Cluster) workerPool(name string) (*config.Pool, error) {
	var names []string
	for i, pool := range c.config.Pools {
		if !slices.Equal(pool.Roles, []config.Role{config.Worker}) {
			continue
		}
		if strings.EqualFold(pool.Name, name) {
			return &c.config.Pools[i], nil
		}
		names = append(names, pool.Name)
	}
	problem := fail.Invalid.Errorf("the file has no pool %q whose only role is worker", name)
	if len(names) == 0 {
		return nil, problem.Then("add one, such as {name: extra, roles: [worker], count: 0}")
	}
	return nil, problem.Then("name one of %s", strings.Join(names, ", "))
}
