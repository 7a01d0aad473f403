// Package join lets machines join a cluster as workers by themselves: slipway join-token and slipway userdata.
package join

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"slipway/internal/config"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/firstboot"
	"slipway/internal/hostinfo"
	"slipway/internal/kubeobj"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/observe"
	"slipway/internal/ops"
	"slipway/internal/pki"
	"slipway/internal/remote"
)

// Token lets machines join as workers until it expires.
type Token struct {
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
	// Servers are where a new machine reaches the API, as host:port.
	Servers []string `json:"servers"`
	// CAHash pins the cluster CA's public key.
	CAHash  string `json:"caHash"`
	Command string `json:"command,omitempty"`
}

// UserData is what a blank machine needs to join a pool.
type UserData struct {
	Content string    `json:"userData"`
	Expires time.Time `json:"expires"`
}

// UserDataRequest says which machines user data is for.
type UserDataRequest struct {
	Pool   string
	Format firstboot.Format
	Arch   string
	TTL    time.Duration
	// Once has the first machine that joins delete the token.
	Once bool
}

// session is a cluster that is ready to be given a token, and a token that it does not have yet.
type session struct {
	api     remote.API
	cluster *distro.Cluster
	joining distro.Joining
	token   kubeobj.Token
}

func begin(ctx context.Context, env *ops.Env, ttl time.Duration) (*session, error) {
	if err := env.RequireCreated(); err != nil {
		return nil, err
	}
	observer := env.Observer()
	look, err := observer.Inventory(ctx, observe.Query{})
	if err != nil {
		return nil, err
	}
	layout := look.Layout(env.Spec)
	if err := lifecycle.CheckEdits(env.Spec, look.Inventory, layout); err != nil {
		return nil, err
	}
	api, err := observer.API(look.Inventory)
	if err != nil {
		return nil, fail.Unhealthy.Errorf("%w", err).Then("see slipway status")
	}
	// During an upgrade, a new worker must not be newer than any API server.
	stage := model.Stage{Layout: layout, Versions: look.State.Progress().Settled}
	cluster := model.NewDraft(env.Spec, look.Inventory, stage).Final(look.State, nil)
	joining := env.Spec.Distro.Joining(cluster)
	return &session{api: api, cluster: cluster, joining: joining, token: kubeobj.NewToken(joining.Groups, env.Now().Add(ttl))}, nil
}

// NewToken makes a token and stores it in the cluster.
func NewToken(ctx context.Context, env *ops.Env, ttl time.Duration) (*Token, error) {
	s, err := begin(ctx, env, ttl)
	if err != nil {
		return nil, err
	}
	ca, err := s.cluster.Secrets.Cluster.Certificate()
	if err != nil {
		return nil, err
	}
	token := &Token{
		Token: s.token.String(), Expires: s.token.Expires, Servers: s.cluster.JoinEndpoints(),
		CAHash: fmt.Sprintf("sha256:%x", sha256.Sum256(ca.RawSubjectPublicKeyInfo)),
	}
	if s.joining.Command != nil {
		token.Command = strings.Join(s.joining.Command(token.Token, token.CAHash), " ")
	}
	return token, s.api.CreateToken(ctx, s.token)
}

// NewUserData makes user data with a token of its own, which is stored in the cluster only once all else has worked.
func NewUserData(ctx context.Context, env *ops.Env, request UserDataRequest) (*UserData, error) {
	pool, err := env.Spec.WorkerPool(request.Pool)
	if err != nil {
		return nil, err
	}
	s, err := begin(ctx, env, request.TTL)
	if err != nil {
		return nil, err
	}
	s.token.InUserData = true
	s.token.SingleUse = request.Once
	content, err := s.render(ctx, env, pool, request)
	if err != nil {
		return nil, err
	}
	return &UserData{Content: string(content), Expires: s.token.Expires}, s.api.CreateToken(ctx, s.token)
}

func (s *session) render(ctx context.Context, env *ops.Env, pool *config.Pool, request UserDataRequest) ([]byte, error) {
	if err := env.Config.CheckSecrets(); err != nil {
		return nil, err
	}
	family := hostinfo.Debian
	if request.Format == firstboot.Ignition {
		family = hostinfo.Flatcar
	}
	files, err := s.joining.Files(model.JoinRequest(pool, request.Arch, family, s.token, env.Supply.Digests(ctx)))
	if err != nil {
		return nil, err
	}
	loginKey, err := pki.SSHPublicKey(env.Store.Read().LoginKey)
	if err != nil {
		return nil, err
	}
	return firstboot.Machine{LoginKeys: []string{loginKey}, Files: files, Units: []string{distro.JoinUnit}}.Render(request.Format)
}
