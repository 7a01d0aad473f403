package remote

import (
	"context"
	"time"

	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
)

// API is one API server. kube.Client documents the methods.
type API interface {
	Ready(ctx context.Context) error
	NodeAPI
	DrainAPI
	ObjectAPI
	TokenAPI
	LeaseAPI
	RotationAPI
	MoveAPI
	// Kube returns the whole client, for add-ons and smoke tests, which work on any object.
	Kube() *kube.Client
}

// NodeAPI reads and changes Nodes.
type NodeAPI interface {
	Nodes(ctx context.Context) (map[string]*kubeobj.Node, error)
	HeardFrom(ctx context.Context, name string, since time.Time) (*kubeobj.Node, error)
	DaemonsRun(ctx context.Context, name string) error
	Register(ctx context.Context, r kubeobj.Registration) error
	Untaint(ctx context.Context, name, key string) error
	DeleteNode(ctx context.Context, name string) error
	KuredPause(ctx context.Context, paused bool) (_ []plan.Change, warning string, _ error)
	PauseReboots(ctx context.Context, paused bool) error
}

// DrainAPI empties Nodes, and follows what was evicted.
type DrainAPI interface {
	DrainObstacles(ctx context.Context, names ...string) ([]kubeobj.DrainObstacle, error)
	MayDrain(ctx context.Context, name string, peers []string) error
	Immovable(ctx context.Context, name string) ([]string, error)
	Drain(ctx context.Context, name string, peers ...string) error
	Uncordon(ctx context.Context, name string) error
	Drained(ctx context.Context) ([]string, error)
	EvictedReady(ctx context.Context, node string, outlook kube.Outlook) error
	FinishDrains(ctx context.Context, chosen func(node string) bool) error
	ForgetDrain(ctx context.Context, node string) error
	NoteReplaced(ctx context.Context, node string) error
	LocalClaims(ctx context.Context, names ...string) (map[string][]kubeobj.LocalClaim, error)
}

// ObjectAPI applies a distribution's own objects.
type ObjectAPI interface {
	Get(ctx context.Context, ref kubeobj.Ref) (kubeobj.Object, error)
	Names(ctx context.Context, kind kubeobj.Ref) ([]string, error)
	Drift(ctx context.Context, object kubeobj.Object) ([]plan.Change, error)
	Apply(ctx context.Context, object kubeobj.Object) error
	Delete(ctx context.Context, live kubeobj.Object) error
	Restart(ctx context.Context, object kubeobj.Object, mark string) error
	Healthy(ctx context.Context, object kubeobj.Object, managed []string) error
	PodsReady(ctx context.Context, object kubeobj.Object) error
	BeginRollout(ctx context.Context, object kubeobj.Object) (*kube.Rollout, error)
	ReplacesPods(ctx context.Context, r *kube.Rollout) (bool, error)
	NewPodsRun(ctx context.Context, r *kube.Rollout) error
	AdvanceRollout(ctx context.Context, ref kubeobj.Ref) error
	UndoRollout(ctx context.Context, r *kube.Rollout) error
}

// MoveAPI is what a change of addresses needs.
type MoveAPI interface {
	HostDaemons(ctx context.Context, node string) (uids []string, _ error)
	DeletePods(ctx context.Context, node string, uids []string) error
	APIServerAddresses(ctx context.Context) ([]string, error)
}

// TokenAPI manages bootstrap tokens.
type TokenAPI interface {
	Tokens(ctx context.Context) ([]kubeobj.Token, error)
	CreateToken(ctx context.Context, t kubeobj.Token) error
	RevokeTokens(ctx context.Context, node string) error
}

// LeaseAPI follows leader elections.
type LeaseAPI interface {
	LeaseRenewed(ctx context.Context, name string) (time.Time, error)
	Tenure(ctx context.Context, namespace, name string) (holder string, tenure time.Duration, _ error)
	ReleaseLease(ctx context.Context, namespace, name, holder string) error
}

// RotationAPI is what rotations of keys need.
type RotationAPI interface {
	Publishes(ctx context.Context, cas string) error
	WithdrawCAs(ctx context.Context, cas string) error
	SignsWith(ctx context.Context, prefix string) error
	RenewTokenSecrets(ctx context.Context, prefix string) error
	PodNames(ctx context.Context, node string, uids []string) []string
	RewriteSecret(ctx context.Context, secret string) error
	NodeEvents(ctx context.Context, reason string) (map[string]string, error)
}
