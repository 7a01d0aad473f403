package gitops

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/kube"
	"slipway/internal/kubeobj"
)

const (
	fluxVersion   = "2.9.4"
	fluxNamespace = "flux-system"
)

// These have the names that flux bootstrap gives them, which repositories refer to.
var (
	fluxSecret    = kubeobj.Ref{Kind: "Secret", Namespace: fluxNamespace, Name: "flux-system"}
	gitRepository = kubeobj.Ref{Group: "source.toolkit.fluxcd.io", Kind: "GitRepository", Namespace: fluxNamespace, Name: "flux-system"}
	kustomization = kubeobj.Ref{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization", Namespace: fluxNamespace, Name: "flux-system"}
)

// clusterSettings holds the variables that a repository may substitute.
var clusterSettings = kubeobj.Ref{Kind: "ConfigMap", Namespace: fluxNamespace, Name: "cluster"}

type flux struct{ Setup }

func (flux) title() string { return "Flux " + fluxVersion }

func (f flux) release(ctx context.Context) ([]byte, error) {
	const assets = "https://github.com/fluxcd/flux2/releases/download/v" + fluxVersion
	return f.ChartCache.Release(ctx, assets+"/install.yaml", assets+"/flux_"+fluxVersion+"_checksums.txt")
}

func (flux) adapt([]kubeobj.Object) error { return nil }

type gitRepositoryBody struct {
	Spec struct {
		URL      string `json:"url"`
		Interval string `json:"interval"`
		Ref      struct {
			Branch string `json:"branch"`
		} `json:"ref"`
		SecretRef *reference `json:"secretRef,omitempty"`
	} `json:"spec"`
}

type kustomizationBody struct {
	Spec struct {
		SourceRef      reference `json:"sourceRef"`
		Path           string    `json:"path"`
		Interval       string    `json:"interval"`
		RetryInterval  string    `json:"retryInterval"`
		Prune          bool      `json:"prune"`
		DeletionPolicy string    `json:"deletionPolicy"`
	} `json:"spec"`
}

func (f flux) sources(login Login) (objects []kubeobj.Object) {
	switch {
	case f.Auth.SSH != nil:
		objects = append(objects, secret(fluxSecret, map[string]string{"identity": login.PrivateKey, "known_hosts": login.KnownHosts}))
	case f.Auth.Token != nil:
		objects = append(objects, secret(fluxSecret, map[string]string{"username": f.Auth.Username, "password": login.Token}))
	}
	var source gitRepositoryBody
	source.Spec.URL = f.URL().String()
	source.Spec.Interval = "1m"
	source.Spec.Ref.Branch = f.Branch
	if objects != nil {
		source.Spec.SecretRef = &reference{Name: fluxSecret.Name}
	}
	var applied kustomizationBody
	applied.Spec.SourceRef = reference{gitRepository.Kind, gitRepository.Name}
	applied.Spec.Path = "./" + strings.TrimPrefix(f.Dir+"/", "./")
	applied.Spec.Interval = "10m"
	applied.Spec.RetryInterval = "30s"
	applied.Spec.Prune = true
	applied.Spec.DeletionPolicy = "Orphan"
	// The root takes no variables, since Flux would then blank every other ${...} in the repository.
	name := kubeobj.Build("v1", clusterSettings, &corev1.ConfigMap{Data: map[string]string{"CLUSTER_NAME": f.ClusterName}})
	return append(objects, name, kubeobj.Build("v1", gitRepository, &source), kubeobj.Build("v1", kustomization, &applied))
}

func (flux) nudge(ctx context.Context, api *kube.Client) (string, error) {
	request := time.Now().UTC().Format(time.RFC3339Nano)
	patch := fmt.Sprintf(`{"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": %q}}}`, request)
	return request, errors.Join(api.Patch(ctx, gitRepository, patch), api.Patch(ctx, kustomization, patch))
}

// fluxObject has the fields of both kinds.
type fluxObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Suspend bool `json:"suspend"`
	} `json:"spec"`
	Status struct {
		Conditions             []metav1.Condition `json:"conditions"`
		LastHandledReconcileAt string             `json:"lastHandledReconcileAt"`
		LastAppliedRevision    string             `json:"lastAppliedRevision"`
		LastAttemptedRevision  string             `json:"lastAttemptedRevision"`
		Artifact               struct {
			Revision string `json:"revision"`
		} `json:"artifact"`
	} `json:"status"`
}

func (flux) progress(ctx context.Context, api *kube.Client, request string) (string, error) {
	source, err := read[fluxObject](ctx, api, gitRepository)
	if err == nil {
		err = source.ready(gitRepository, request)
	}
	if err != nil {
		return "", err
	}
	applied, err := read[fluxObject](ctx, api, kustomization)
	if err != nil {
		return "", err
	}
	revision := source.Status.Artifact.Revision
	err = applied.ready(kustomization, request)
	switch attempted := applied.Status.LastAttemptedRevision; {
	case err == nil && (applied.Status.LastAppliedRevision == revision || request == ""):
		// For status, the last commit stands while a newer one is being applied.
		return commitIn(applied.Status.LastAppliedRevision), nil
	case err == nil, attempted != "" && attempted != revision && !applied.Spec.Suspend:
		return "", fmt.Errorf("%s has not applied %s yet", kustomization.Title(), revision)
	}
	return "", err
}

// commitIn reads BRANCH@sha1:HASH.
func commitIn(revision string) string { return revision[strings.LastIndex(revision, ":")+1:] }

func (o fluxObject) ready(ref kubeobj.Ref, request string) error {
	ready := meta.FindStatusCondition(o.Status.Conditions, "Ready")
	switch {
	case o.Spec.Suspend:
		return reported(ref.Title() + " is suspended")
	case ready == nil || ready.ObservedGeneration < o.Metadata.Generation || request != "" && o.Status.LastHandledReconcileAt != request:
		return errors.New("Flux has not looked at " + ref.Title() + " yet")
	case ready.Status == metav1.ConditionFalse:
		return reported(ref.Title() + ": " + ready.Message)
	case ready.Status != metav1.ConditionTrue && (request != "" || o.Status.LastAppliedRevision+o.Status.Artifact.Revision == ""):
		return errors.New(ref.Title() + ": " + ready.Message)
	}
	return nil
}
