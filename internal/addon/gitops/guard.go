package gitops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
)

// Both engines use the standard names, so a cluster that already syncs has the same objects.
// Pointing them elsewhere makes the engine delete all that only the old source holds.

const (
	fleetAnnotation = "configmanagement.gke.io/managed-by-hub"
	prunes          = "; whatever it synced that the new source lacks will be deleted"
)

var (
	configManagement    = kubeobj.Ref{Group: "configmanagement.gke.io", Kind: "ConfigManagement", Name: "config-management"}
	kustomizeController = kubeobj.Ref{Group: "apps", Kind: "Deployment", Namespace: fluxNamespace, Name: "kustomize-controller"}
)

// Check implements addon.Guard.
func (configSync) Check(ctx context.Context, api *kube.Client) error {
	for _, ref := range []kubeobj.Ref{rootSync, reconcilerManager, configManagement} {
		live, err := api.Get(ctx, ref)
		switch {
		case err != nil:
			return err
		case live == nil:
		case live.GetAnnotations()[fleetAnnotation] == "true":
			return fail.Refused.Errorf("a Google Cloud fleet manages Config Sync in this cluster (%s has %s)", ref.Title(), fleetAnnotation).
				Then("take gitops out of the file and set the repository in the fleet, or have the fleet stop managing Config Sync here")
		case ref == configManagement:
			return fail.Refused.Errorf("the ConfigManagement operator manages Config Sync in this cluster (%s)", ref.Title()).
				Then("take gitops out of the file, or remove the operator with nomos migrate --remove-configmanagement")
		}
	}
	return nil
}

// Check implements addon.Guard.
func (flux) Check(ctx context.Context, api *kube.Client) error {
	live, err := api.Get(ctx, kustomizeController)
	if live == nil || live.GetLabels()["app.kubernetes.io/managed-by"] != "flux-operator" {
		return err
	}
	return fail.Refused.Errorf("the Flux Operator manages Flux in this cluster (%s)", kustomizeController.Title()).
		Then("take gitops out of the file, and set the repository in the FluxInstance")
}

// Harm implements addon.Guard. It never quotes a Secret's value.
func (Setup) Harm(wanted, live kubeobj.Object) string {
	switch ref := kubeobj.RefOf(live); {
	case ref == rootSync:
		return redirection(rootSyncSource(live), rootSyncSource(wanted))
	case ref == gitRepository:
		return redirection(gitRepositorySource(live), gitRepositorySource(wanted))
	case ref == kustomization:
		return redirection(kustomizationSource(live), kustomizationSource(wanted))
	case ref == gitCredentials, ref == fluxSecret, ref == clusterSettings:
		return overwrittenKeys(wanted, live)
	case ref.Is("Deployment.apps"):
		return controllerChange(wanted, live)
	}
	return ""
}

func redirection(from, to string) string {
	if from == to {
		return ""
	}
	return fmt.Sprintf("would go from %s to %s%s", from, to, prunes)
}

// spec returns a text field under the object's spec, or "".
func spec(object kubeobj.Object, fields ...string) string {
	text, _, _ := unstructured.NestedString(object.Object, append([]string{"spec"}, fields...)...)
	return text
}

// repository drops what does not tell one from another, and any login, which may be a token.
func repository(address string) string {
	parsed, err := url.Parse(address)
	if err == nil && parsed.Host != "" {
		parsed.User, parsed.RawQuery = nil, ""
		address = parsed.String()
	} else if at := strings.LastIndex(address, "@"); at >= 0 {
		address = address[at+1:]
	}
	return strings.TrimSuffix(strings.TrimSuffix(address, "/"), ".git")
}

// rootSyncSource fills in Config Sync's defaults, so that two ways to write one source read the same.
func rootSyncSource(o kubeobj.Object) string {
	if kind := cmp.Or(spec(o, "sourceType"), "git"); kind != "git" {
		return "a source of type " + kind
	}
	return fmt.Sprintf("%s (branch %s, folder %s, format %s)", repository(spec(o, "git", "repo")),
		cmp.Or(spec(o, "git", "branch"), "master"), path.Join("/", spec(o, "git", "dir")), cmp.Or(spec(o, "sourceFormat"), "hierarchy"))
}

func gitRepositorySource(o kubeobj.Object) string {
	return fmt.Sprintf("%s (branch %s)", repository(spec(o, "url")), cmp.Or(spec(o, "ref", "branch"), "master"))
}

func kustomizationSource(o kubeobj.Object) string {
	pruning := "without"
	if on, _, _ := unstructured.NestedBool(o.Object, "spec", "prune"); on {
		pruning = "with"
	}
	return fmt.Sprintf("folder %s of %s %s (%s pruning)",
		path.Join("/", spec(o, "path")), spec(o, "sourceRef", "kind"), spec(o, "sourceRef", "name"), pruning)
}

// overwrittenKeys covers a Secret or a ConfigMap.
func overwrittenKeys(wanted, live kubeobj.Object) string {
	ours, _, _ := unstructured.NestedStringMap(wanted.Object, "data")
	theirs, _, _ := unstructured.NestedStringMap(live.Object, "data")
	var lost []string
	for _, key := range slices.Sorted(maps.Keys(ours)) {
		if theirs[key] != "" && theirs[key] != ours[key] {
			lost = append(lost, key)
		}
	}
	if lost == nil {
		return ""
	}
	return "would lose its values for " + strings.Join(lost, ", ")
}

// controllerChange finds another version, or another name for the cluster, by which Config Sync selects what to keep.
func controllerChange(wanted, live kubeobj.Object) string {
	// What is no valid Deployment has no containers to compare, and the API refuses it.
	ours, _ := kubeobj.As[appsv1.Deployment](wanted)
	theirs, _ := kubeobj.As[appsv1.Deployment](live)
	for _, next := range ours.Spec.Template.Spec.Containers {
		for _, now := range theirs.Spec.Template.Spec.Containers {
			switch {
			case now.Name != next.Name:
			case now.Image != next.Image:
				return fmt.Sprintf("would go from the image %s to %s", now.Image, next.Image)
			case clusterName(now) != "" && clusterName(next) != "" && clusterName(now) != clusterName(next):
				return fmt.Sprintf("would call the cluster %s in place of %s; whatever only the old name selects will be deleted",
					clusterName(next), clusterName(now))
			}
		}
	}
	return ""
}

func clusterName(container corev1.Container) string {
	for _, variable := range container.Env {
		if variable.Name == "CLUSTER_NAME" {
			return variable.Value
		}
	}
	return ""
}
