package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/distro/base"
	"slipway/internal/infra"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/remote"
)

// apiClient implements remote.API, for one control plane.
type apiClient struct{ host sshHost }

// balancedAPI is the API behind a load balancer, which slipway asks only whether it is ready.
type balancedAPI struct {
	remote.API
	run     *run
	address string
}

func (b balancedAPI) Ready(ctx context.Context) error {
	return b.run.perform(ctx, read(b.address, "readyz"), func() error {
		w := b.run.world
		targets, exists := w.resources[infra.BalancerStep]
		for _, m := range w.machines {
			isTarget := m.hardware.Provider != Cloud || slices.Contains(strings.Fields(targets), m.hardware.Address)
			if (exists || m.hardware.Provider == Hosts) && isTarget && m.healthy(apiServer) {
				return nil
			}
		}
		return fmt.Errorf("no API server answers at %s", b.address)
	})
}

// request is one call that an API server serves.
type request struct {
	*database
	world  *World
	server *daemon
}

func (c apiClient) serve(ctx context.Context, op operation, handle func(request) error) error {
	return c.host.over(ctx, op, func(m *Machine) error {
		if !m.healthy(apiServer) {
			return errors.New("the API server is not ready")
		}
		if err := m.etcdBehindAPI().refusal(op); err != nil {
			return err
		}
		db := m.etcdBehindAPI().Data
		if op.writes {
			db.Revision++
		}
		return handle(request{db, m.world, m.daemons[apiServer]})
	})
}

func (c apiClient) read(ctx context.Context, name string, handle func(request) error) error {
	return c.serve(ctx, read(c.host.name, name), handle)
}

func (c apiClient) write(ctx context.Context, name string, handle func(request) error) error {
	return c.serve(ctx, write("API", name), handle)
}

// editNode does nothing to a Node that is gone.
func (c apiClient) editNode(ctx context.Context, verb, name string, edit func(*kubeobj.Node)) error {
	return c.write(ctx, verb+" "+name, func(r request) error {
		if node := r.Nodes[name]; node != nil {
			edit(node)
		}
		return nil
	})
}

// Kube returns nil. Only add-ons and smoke tests need the whole client, and the simulator stands in for the first.
func (apiClient) Kube() *kube.Client { return nil }

func (c apiClient) Ready(ctx context.Context) error {
	return c.read(ctx, "readyz", func(request) error { return nil })
}

func (c apiClient) Nodes(ctx context.Context) (nodes map[string]*kubeobj.Node, _ error) {
	err := c.read(ctx, "nodes", func(r request) error {
		nodes = map[string]*kubeobj.Node{}
		for name, node := range r.Nodes {
			nodes[name] = node.DeepCopy()
		}
		return nil
	})
	return nodes, err
}

func (c apiClient) HeardFrom(ctx context.Context, name string, since time.Time) (node *kubeobj.Node, _ error) {
	err := c.read(ctx, "node lease", func(r request) error {
		if r.Nodes[name] == nil || r.Heartbeats[name].Before(since) {
			return errors.New("its kubelet has not reached the API since it started")
		}
		node = r.Nodes[name].DeepCopy()
		return nil
	})
	return node, err
}

// DaemonsRun has nothing to wait for, since the pods of DaemonSets are not simulated one by one.
func (c apiClient) DaemonsRun(ctx context.Context, _ string) error { return c.Ready(ctx) }

func (c apiClient) Register(ctx context.Context, registration kubeobj.Registration) error {
	name := registration.Name
	return c.write(ctx, "register "+name, func(r request) error {
		live := cmp.Or(r.Nodes[name], &kubeobj.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
		r.Nodes[name] = registration.Onto(live)
		r.world.checkPodRanges(r.database)
		return nil
	})
}

func (c apiClient) Untaint(ctx context.Context, name, key string) error {
	return c.editNode(ctx, "untaint", name, func(node *kubeobj.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
	})
}

func (c apiClient) DeleteNode(ctx context.Context, name string) error {
	return c.write(ctx, "delete Node "+name, func(r request) error {
		delete(r.Nodes, name)
		delete(r.Heartbeats, name)
		return nil
	})
}

// KuredPause finds no kured.
func (c apiClient) KuredPause(ctx context.Context, _ bool) ([]plan.Change, string, error) {
	return nil, "", c.Ready(ctx)
}

func (c apiClient) PauseReboots(context.Context, bool) error {
	return c.host.unsupported("updates.rebootsPaused")
}

func (c apiClient) Tokens(ctx context.Context) (tokens []kubeobj.Token, _ error) {
	err := c.read(ctx, "tokens", func(r request) error {
		for _, token := range r.Tokens {
			token.Secret = ""
			tokens = append(tokens, token)
		}
		return nil
	})
	return tokens, err
}

func (c apiClient) CreateToken(ctx context.Context, token kubeobj.Token) error {
	return c.write(ctx, "create a token for "+token.Node, func(r request) error {
		r.Tokens = append(r.Tokens, token)
		return nil
	})
}

func (c apiClient) RevokeTokens(ctx context.Context, node string) error {
	return c.write(ctx, "revoke the tokens of "+node, func(r request) error {
		r.Tokens = slices.DeleteFunc(r.Tokens, func(token kubeobj.Token) bool { return token.Node == node })
		return nil
	})
}

func (c apiClient) LeaseRenewed(ctx context.Context, name string) (renewed time.Time, _ error) {
	err := c.read(ctx, "lease", func(r request) error {
		renewed = r.Leases[name].Renewed
		return nil
	})
	return renewed, err
}

func (c apiClient) Tenure(ctx context.Context, _, name string) (holder string, tenure time.Duration, _ error) {
	err := c.read(ctx, "lease", func(r request) error {
		l := r.Leases[name]
		holder = l.Holder
		tenure = l.Renewed.Sub(l.Acquired)
		return nil
	})
	return holder, tenure, err
}

func (c apiClient) ReleaseLease(ctx context.Context, _, name, holder string) error {
	return c.write(ctx, "release the lease "+name, func(r request) error {
		l := r.Leases[name]
		if l.Holder != "" && l.Holder != holder {
			return fmt.Errorf("the lease %s has just passed to %s", name, l.Holder)
		}
		*l = lease{}
		return nil
	})
}

func (c apiClient) Publishes(ctx context.Context, cas string) error {
	return c.read(ctx, "root CA", func(r request) error {
		if !pki.Holds(r.PublishedCAs, cas) {
			return errors.New("namespace default does not have the new CA")
		}
		return nil
	})
}

// WithdrawCAs has no effect, since there is no aggregated API.
func (c apiClient) WithdrawCAs(ctx context.Context, _ string) error {
	return c.write(ctx, "withdraw the old CAs", func(request) error { return nil })
}

func (c apiClient) SignsWith(ctx context.Context, prefix string) error {
	return c.read(ctx, "token", func(r request) error {
		own, err := tokenPrefix(r.server.files[base.ServiceAccountKeyPath])
		if err == nil && own != prefix {
			return errors.New("it signs with another key")
		}
		return err
	})
}

// RenewTokenSecrets finds no Secret that holds a token.
func (c apiClient) RenewTokenSecrets(ctx context.Context, _ string) error { return c.Ready(ctx) }

func (apiClient) PodNames(_ context.Context, _ string, uids []string) []string { return uids }

func (c apiClient) RewriteSecret(ctx context.Context, name string) error {
	return c.write(ctx, "rewrite Secret "+name, func(r request) error {
		if _, exists := r.Secrets[name]; exists {
			r.Secrets[name] = r.server.secretKeys[0]
		}
		return nil
	})
}

// NodeEvents finds none, since RKE2's pass over the Secrets never fails here.
func (c apiClient) NodeEvents(ctx context.Context, _ string) (map[string]string, error) {
	return nil, c.Ready(ctx)
}
