package report

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/health"
	"slipway/internal/kubeobj"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/remote"
	"slipway/internal/wait"
)

func (s *Status) noteManifests(ctx context.Context, api remote.API, manifests []model.Manifest) {
	for _, m := range manifests {
		if err := checkInstalled(ctx, api, m); err != nil {
			s.Addons = append(s.Addons, AddonStatus{Name: m.Name})
			s.note(m.Name, err)
			continue
		}
		err := health.Manifest(ctx, api, m)
		if err != nil && !s.nodesDown {
			err = explainManifest(ctx, api, m, err)
		}
		s.noteAddon(AddonStatus{Name: m.Name}, err)
	}
}

// noteAddon adds an add-on with its problem, which may be nil. While a node is down that is only a warning, since the node is the likely cause.
func (s *Status) noteAddon(addon AddonStatus, problem error) {
	addon.Healthy = problem == nil
	s.Addons = append(s.Addons, addon)
	switch {
	case problem == nil:
	case s.nodesDown:
		s.warn(addon.Name + ": " + fail.Headline(problem))
	case fail.HasNext(problem):
		s.note(addon.Name, problem)
	default:
		s.note(addon.Name, fail.Unhealthy.Errorf("%w", problem).Then("correct what it reports, if the file causes that, and %s", runApply))
	}
}

func isWorkload(object kubeobj.Object) bool {
	return object.GetKind() == "Deployment" || object.GetKind() == "DaemonSet"
}

// checkInstalled finds an object that has been deleted or scaled to nothing, which leaves no pod to be unready.
// It skips the manifests that only hold settings, since the file may have gained those since the last apply.
func checkInstalled(ctx context.Context, api remote.API, m model.Manifest) error {
	isEssential := m.Name == distro.AccessManifest || slices.ContainsFunc(m.Objects, isWorkload)
	if m.Watched || !isEssential {
		return nil
	}
	err := wait.Few(wait.Each(m.Objects, func(_ int, object kubeobj.Object) error {
		live, err := api.Get(ctx, kubeobj.RefOf(object))
		if err != nil {
			return err
		}
		if live == nil {
			return fmt.Errorf("%s is missing", kubeobj.Title(object))
		}
		if replicas, isSet, _ := unstructured.NestedInt64(live.Object, "spec", "replicas"); isSet && replicas == 0 {
			return fmt.Errorf("%s is scaled to 0 replicas", kubeobj.Title(object))
		}
		return nil
	}))
	if err != nil {
		return fail.Unhealthy.Errorf("%w", err).Then(runApply)
	}
	return nil
}

// explainManifest adds to the symptom the log line of a pod that crashes, and the first object that has been edited.
func explainManifest(ctx context.Context, api remote.API, m model.Manifest, symptom error) error {
	i := slices.IndexFunc(m.Objects, isWorkload)
	if i < 0 {
		return symptom
	}
	workload := m.Objects[i]
	line := ""
	if client := api.Kube(); client != nil {
		line = node.TellingLine(client.CrashLog(ctx, workload))
	}
	if edited := firstEdit(ctx, api, m); edited != nil {
		return withLogLine(fail.Unhealthy.Errorf("%w; %w", symptom, edited).Then(runApply), line)
	}
	const next = "correct what its pods report; `kubectl get events -n %s --field-selector type=Warning` has more"
	return withLogLine(fail.Unhealthy.Errorf("%w", symptom).Then(next, workload.GetNamespace()), line)
}

func firstEdit(ctx context.Context, api remote.API, m model.Manifest) error {
	if m.Watched {
		return nil
	}
	for _, object := range m.Objects {
		if changes, _ := api.Drift(ctx, object); len(changes) > 0 {
			return errors.New(kubeobj.Title(object) + " is not what apply writes")
		}
	}
	return nil
}
