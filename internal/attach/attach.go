// Package attach works on a cluster that slipway did not make, and to which it gives only add-ons.
package attach

import (
	"context"
	"errors"
	"sync"

	"k8s.io/client-go/rest"

	"slipway/internal/addon"
	"slipway/internal/addon/catalog"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/model"
	"slipway/internal/record"
)

// Cluster is such a cluster.
type Cluster struct {
	Spec   *model.Spec
	Store  *record.Store
	Addons *catalog.Catalog
	// Credentials returns the way to its API.
	Credentials func(context.Context, config.Provider) (*rest.Config, error)

	once    sync.Once
	session Session
	err     error
}

// Session is a login to the cluster's API.
type Session struct {
	*kube.Client
	record.Attachment
	Kubernetes string
}

// LogIn does so once for each command, and refuses another cluster than the recorded one.
func (c *Cluster) LogIn(ctx context.Context) (Session, error) {
	c.once.Do(func() { c.session, c.err = c.logIn(ctx) })
	return c.session, c.err
}

func (c *Cluster) logIn(ctx context.Context) (s Session, _ error) {
	credentials, err := c.Credentials(ctx, c.Spec.Config.Provider)
	if err != nil {
		return s, err
	}
	s.Endpoint = credentials.Host
	s.Client, err = kube.FromConfig(credentials)
	if err != nil {
		return s, fail.Invalid.Errorf("the credentials for %s: %w", s.Endpoint, err).Then("make kubectl work with them first")
	}
	s.ID, err = s.Identity(ctx)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		// An exec plugin may have spent the time on a login in a browser.
		s.ID, err = s.Identity(ctx)
	}
	if err == nil {
		s.Kubernetes, err = s.Version()
	}

	switch recorded := c.Store.Read().Attached; {
	case kube.Denied(err):
		return s, fail.Refused.Errorf("%s: %w", s.Endpoint, err).Then("renew the login that the provider names, or use one of an administrator of the cluster")
	case err != nil:
		return s, fail.Failed.Errorf("%s: %w", s.Endpoint, err).Then("check that kubectl reaches the cluster from here")
	case recorded.ID != "" && recorded.ID != s.ID:
		const text = "the cluster at %s is not the one that %s was applied to, at %s"
		return s, fail.Refused.Errorf(text, s.Endpoint, c.Spec.Config.Name, recorded.Endpoint).
			Then("point the provider back at that, or use --workspace; if it is gone for good, delete %s", c.Store.Location())
	}
	return s, nil
}

// Target returns where the add-ons go.
func (c *Cluster) Target(s Session) addon.Target {
	return c.Addons.Target(s.Client, func(context.Context) (*kube.Client, error) { return s.Client, nil })
}
