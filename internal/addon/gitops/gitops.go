// Package gitops makes the add-ons with which a cluster follows a Git repository.
package gitops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/addon"
	"slipway/internal/addon/manifest"
	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/wait"
)

// The add-ons' names.
const (
	Controllers = "gitops"
	Sync        = "gitops-sync"
	Library     = "policy-library"
)

const (
	// errorGrace lets a controller that has just started try again before its error counts.
	errorGrace = time.Minute
	// stallGrace lets one that has given up notice a new Secret.
	stallGrace = 10 * time.Second
)

// Login is how the controllers get into the repository.
type Login struct {
	Token, PrivateKey, KnownHosts string
	// DeployKey is the public half of a generated key.
	DeployKey string
}

// Setup is all that the add-ons are made from.
type Setup struct {
	*config.GitOps
	ChartCache *artifact.ChartCache
	// Login is called for the plan, where a key that is still to be saved reads plan.Unknown, and again for the run.
	Login func() Login
	// NewKey is set where the deploy key is made by this run, so that no server can know it.
	NewKey bool
}

// engine is what differs between Flux and Config Sync.
type engine interface {
	addon.Guard
	title() string
	release(ctx context.Context) ([]byte, error)
	// adapt fits the controllers to the cluster.
	adapt(controllers []kubeobj.Object) error
	// sources returns what points the controllers at the repository.
	sources(Login) []kubeobj.Object
	// nudge has the controllers try again now, if they can be asked to. Its result makes progress wait for that try.
	nudge(ctx context.Context, api *kube.Client) (request string, _ error)
	// progress returns the commit once it is applied, or else a reported error or what is still to happen.
	progress(ctx context.Context, api *kube.Client, request string) (commit string, _ error)
}

// reported is an error in a controller's own words.
type reported string

func (r reported) Error() string { return string(r) }

func (r reported) says(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(string(r), phrase) })
}

// Addons returns the controllers and the sync, which waits for the named add-ons too.
func (s Setup) Addons(others []string) []addon.Addon {
	var e engine = flux{s}
	if s.Engine == config.ConfigSync {
		e = configSync{s}
	}
	controllers := addon.Addon{Name: Controllers, Title: e.title(), KeepShared: true, Namespace: "default", Guard: e}
	source := manifest.Once(func(ctx context.Context) ([]kubeobj.Object, error) {
		data, err := e.release(ctx)
		if err != nil {
			return nil, err
		}
		return manifest.Parse(data)
	})
	if s.Manifest != "" {
		controllers.Title = "the controllers in gitops.manifest"
		source = manifest.At(s.ChartCache, s.Manifest)
	}
	controllers.Objects = manifest.Once(func(ctx context.Context) ([]kubeobj.Object, error) {
		objects, err := source(ctx)
		if err == nil {
			err = e.adapt(objects)
		}
		return objects, err
	})
	return []addon.Addon{controllers, {
		Name: Sync, Title: "the sync of " + s.Repo, After: append([]string{Controllers}, others...), Watcher: watcher{s, e}, Guard: e,
		Objects: func(context.Context) ([]kubeobj.Object, error) { return e.sources(s.Login()), nil },
	}}
}

// OrphanPatch returns a merge patch that keeps the object's deletion from deleting what it has synced, or "".
// It holds even if somebody has edited the object.
func OrphanPatch(ref kubeobj.Ref) string {
	return map[kubeobj.Ref]string{
		kustomization: `{"spec": {"deletionPolicy": "Orphan", "prune": false}}`,
		rootSync:      fmt.Sprintf(`{"metadata": {"annotations": {%q: "Orphan"}}}`, propagationAnnotation),
	}[ref]
}

func secret(ref kubeobj.Ref, values map[string]string) kubeobj.Object {
	body := corev1.Secret{Data: map[string][]byte{}}
	for key, value := range values {
		body.Data[key] = []byte(value)
	}
	return kubeobj.Build("v1", ref, &body)
}

type reference struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name"`
}

// read returns the fields of T of an object that must exist.
func read[T any](ctx context.Context, api *kube.Client, ref kubeobj.Ref) (none T, _ error) {
	live, err := api.Get(ctx, ref)
	if err != nil {
		return none, err
	}
	if live == nil {
		return none, errors.New(ref.Title() + " is missing")
	}
	return kubeobj.As[T](live)
}

// watcher implements addon.Watcher.
type watcher struct {
	Setup
	engine engine
}

func (w watcher) Health(ctx context.Context, api *kube.Client) (string, error) {
	commit, err := w.engine.progress(ctx, api, "")
	if w.keyRefused(err) {
		return "", fmt.Errorf("the Git server does not accept the deploy key, which slipway output deployKey prints: %w", err)
	}
	if err != nil {
		return "", err
	}
	return "commit " + commit, nil
}

func (w watcher) keyRefused(err error) bool {
	report, _ := errors.AsType[reported](err)
	return w.Login().DeployKey != "" && report.says("unable to authenticate", "Permission denied (publickey")
}

func (w watcher) Await(ctx context.Context, api *kube.Client, tell func(string)) (bool, error) {
	if key := w.Login().DeployKey; key != "" {
		tell("The deploy key is:\n" + key)
	}
	request, err := w.engine.nudge(ctx, api)
	if err != nil {
		return false, err
	}
	var commit string
	var failingSince time.Time
	err = wait.Until(ctx, "the sync", addon.HealthLimit, func(ctx context.Context) (err error) {
		commit, err = w.engine.progress(ctx, api, request)
		report, isReport := errors.AsType[reported](err)
		if !isReport {
			return err
		}
		if failingSince.IsZero() {
			failingSince = time.Now()
		}
		// Without a request, a refusal may date from before the key was registered.
		refused := w.keyRefused(err) && (request != "" || w.NewKey)
		failing := time.Since(failingSince)
		if refused || report.says("couldn't find remote ref", "key mismatch", "path not found") ||
			failing > errorGrace || failing > stallGrace && report.says(" is stalled: ") {
			return wait.Permanent(err)
		}
		return err
	})
	report, isReport := errors.AsType[reported](err)
	switch {
	case err == nil:
		tell(fmt.Sprintf("Synced commit %s of %s.", commit, w.Branch))
		return true, nil
	case w.keyRefused(err) && ctx.Err() == nil:
		tell("Nothing is synced yet, because the Git server does not accept that key.\nnext: give it read access to " + w.Repo +
			"; the controllers keep trying, and slipway apply waits for them")
		return false, nil
	case isReport && ctx.Err() == nil:
		return false, fail.Failed.Errorf("%w", report).Then("correct gitops in the file, or the repository; then apply again")
	}
	return false, err
}
