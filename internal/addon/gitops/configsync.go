package gitops

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
)

const (
	configSyncVersion     = "1.24.3"
	configSyncNamespace   = "config-management-system"
	propagationAnnotation = "configsync.gke.io/deletion-propagation-policy"
)

var (
	gitCredentials    = kubeobj.Ref{Kind: "Secret", Namespace: configSyncNamespace, Name: "git-creds"}
	rootSync          = kubeobj.Ref{Group: "configsync.gke.io", Kind: "RootSync", Namespace: configSyncNamespace, Name: "root-sync"}
	reconcilerManager = kubeobj.Ref{Group: "apps", Kind: "Deployment", Namespace: configSyncNamespace, Name: "reconciler-manager"}
)

type configSync struct{ Setup }

func (configSync) title() string { return "Config Sync " + configSyncVersion }

func (c configSync) release(ctx context.Context) ([]byte, error) {
	return c.ChartCache.Release(ctx,
		"https://github.com/GoogleContainerTools/kpt-config-sync/releases/download/v"+configSyncVersion+"/config-sync-manifest.yaml", "")
}

// adapt gives the manager the cluster's name as a variable, so that a new name restarts it.
func (c configSync) adapt(controllers []kubeobj.Object) error {
	named := func(name string) func(any) bool {
		return func(element any) bool {
			fields, _ := element.(map[string]any)
			return fields["name"] == name
		}
	}
	var containers []any
	if i := slices.Index(kubeobj.Refs(controllers), reconcilerManager); i >= 0 {
		list, _, _ := unstructured.NestedFieldNoCopy(controllers[i].Object, "spec", "template", "spec", "containers")
		containers, _ = list.([]any)
	}
	i := slices.IndexFunc(containers, named(reconcilerManager.Name))
	if i < 0 {
		return fail.Invalid.Errorf("the manifest has no %s with a container of that name", reconcilerManager.Title()).
			Then("use Config Sync's config-sync-manifest.yaml; the ConfigManagement operator is retired")
	}
	container := containers[i].(map[string]any)
	variables, _ := container["env"].([]any)
	container["env"] = append(slices.DeleteFunc(variables, named("CLUSTER_NAME")), map[string]any{
		"name": "CLUSTER_NAME", "value": c.ClusterName,
	})
	return nil
}

// place is what a RootSync is to follow, and what its status says that it has read.
type place struct {
	Repo   string `json:"repo"`
	Branch string `json:"branch"`
	Dir    string `json:"dir"`
}

func (p place) is(other place) bool {
	return p.Repo == other.Repo && p.Branch == other.Branch && path.Join("/", p.Dir) == path.Join("/", other.Dir)
}

type rootSyncBody struct {
	Spec struct {
		SourceType   string `json:"sourceType"`
		SourceFormat string `json:"sourceFormat"`
		Git          struct {
			Repo      string     `json:"repo"`
			Branch    string     `json:"branch"`
			Dir       string     `json:"dir"`
			Auth      string     `json:"auth"`
			SecretRef *reference `json:"secretRef,omitempty"`
		} `json:"git"`
	} `json:"spec"`
}

func (c configSync) sources(login Login) (objects []kubeobj.Object) {
	var body rootSyncBody
	git := &body.Spec.Git
	body.Spec.SourceType = "git"
	body.Spec.SourceFormat = c.Format
	git.Repo = c.Repo
	git.Branch = c.Branch
	git.Dir = c.Dir
	git.Auth = "none"
	switch {
	case c.Auth.SSH != nil:
		git.Auth = "ssh"
		objects = append(objects, secret(gitCredentials, map[string]string{"ssh": login.PrivateKey, "known_hosts": login.KnownHosts}))
	case c.Auth.Token != nil:
		git.Auth = "token"
		objects = append(objects, secret(gitCredentials, map[string]string{"username": c.Auth.Username, "token": login.Token}))
	}
	if objects != nil {
		git.SecretRef = &reference{Name: gitCredentials.Name}
	}
	object := kubeobj.Build("v1beta1", rootSync, &body)
	kubeobj.Annotate(object, propagationAnnotation, "Orphan")
	return append(objects, object)
}

// nudge does nothing: Config Sync only polls, and cannot be asked to sync now.
func (configSync) nudge(context.Context, *kube.Client) (string, error) { return "", nil }

// phase is the status of fetching, rendering or applying.
type phase struct {
	Git    *place `json:"gitStatus"`
	Commit string `json:"commit"`
	Errors []struct {
		Message string `json:"errorMessage"`
	} `json:"errors"`
}

type rootSyncObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Git place `json:"git"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64           `json:"observedGeneration"`
		LastSyncedCommit   string          `json:"lastSyncedCommit"`
		Conditions         kube.Conditions `json:"conditions"`
		Source             phase           `json:"source"`
		Rendering          phase           `json:"rendering"`
		Sync               phase           `json:"sync"`
	} `json:"status"`
}

func (configSync) progress(ctx context.Context, api *kube.Client, _ string) (string, error) {
	live, err := read[rootSyncObject](ctx, api, rootSync)
	if err != nil {
		return "", err
	}
	return live.progress()
}

func (o rootSyncObject) progress() (commit string, _ error) {
	status := o.Status
	switch stalled := status.Conditions.Find("Stalled"); {
	case status.ObservedGeneration < o.Metadata.Generation:
		return "", errors.New("Config Sync has not looked at " + rootSync.Title() + " yet")
	case stalled.True():
		return "", reported(fmt.Sprintf("%s is stalled: %s: %s", rootSync.Title(), stalled.Reason, stalled.Message))
	}
	// The manager sets the generation before the reconciler has restarted, so a phase may still be about the old settings.
	outdated := func(p phase) bool { return p.Git != nil && !p.Git.is(o.Spec.Git) }
	var messages []string
	for _, p := range []phase{status.Source, status.Rendering, status.Sync} {
		for _, e := range p.Errors {
			if !outdated(p) {
				messages = append(messages, strings.TrimSpace(e.Message))
			}
		}
	}
	switch {
	case messages != nil:
		return "", reported(rootSync.Title() + ": " + strings.Join(messages[:min(len(messages), 3)], "\n"))
	case outdated(status.Source), outdated(status.Sync), status.Conditions.Find("Reconciling").True(), status.Conditions.Find("Syncing").True(),
		status.LastSyncedCommit == "", status.LastSyncedCommit != status.Source.Commit:
		return "", errors.New(rootSync.Title() + " is still syncing")
	}
	return status.LastSyncedCommit, nil
}
