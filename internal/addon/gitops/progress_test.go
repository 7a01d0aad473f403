package gitops

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"slipway/internal/config"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
)

// holding is an API whose objects have these fields, at generation 2. Every request for one gets it as it is.
func holding(t *testing.T, fields map[kubeobj.Ref]string) *kube.Client {
	answers := map[string]string{"/api": "{kind: APIVersions}"}
	var groups []string
	for ref, rest := range fields {
		version, plural := ref.Group+"/v1", strings.Replace(strings.ToLower(ref.Kind)+"s", "ys", "ies", 1)
		groups = append(groups, fmt.Sprintf("{name: %s, versions: [{groupVersion: %s, version: v1}]}", ref.Group, version))
		answers["/apis/"+version] = fmt.Sprintf("{groupVersion: %s, resources: [{name: %s, kind: %s, namespaced: true}]}", version, plural, ref.Kind)
		answers[fmt.Sprintf("/apis/%s/namespaces/%s/%s/%s", version, ref.Namespace, plural, ref.Name)] =
			fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {generation: 2}, %s}", version, ref.Kind, rest)
	}
	answers["/apis"] = "{groups: [" + strings.Join(groups, ",") + "]}"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, err := yaml.YAMLToJSON([]byte(answers[r.URL.Path]))
		assert.Check(t, err)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer)
	}))
	t.Cleanup(server.Close)
	api, err := kube.FromConfig(&rest.Config{Host: server.URL})
	assert.NilError(t, err)
	return api
}

func verdict(commit string, err error) string {
	if _, isReport := errors.AsType[reported](err); isReport {
		return "failing: " + err.Error()
	}
	if err != nil {
		return "waiting: " + err.Error()
	}
	return "synced: " + commit
}

func TestFluxsProgress(t *testing.T) {
	status := func(ready, more string) string {
		return "status: {lastHandledReconcileAt: now, conditions: [{type: Ready, observedGeneration: 2, message: its words, status: '" + ready + "'}], " + more + "}"
	}
	const artifact = "artifact: {revision: 'main@sha1:new'}"
	const atOld, atNew = "lastAppliedRevision: 'main@sha1:old', lastAttemptedRevision: 'main@sha1:old'", "lastAppliedRevision: 'main@sha1:new', lastAttemptedRevision: 'main@sha1:new'"
	const tryingNew = "lastAppliedRevision: 'main@sha1:old', lastAttemptedRevision: 'main@sha1:new'"
	fetched, applied := status("True", artifact), status("True", atNew)
	for _, c := range []struct{ source, applied, request, want string }{
		{fetched, applied, "now", "^synced: new$"},
		{fetched, applied, "later", "^waiting: Flux has not looked at GitRepository"},
		{"status: {}", applied, "", "^waiting: Flux has not looked at GitRepository"},
		{fetched, strings.Replace(applied, "Generation: 2", "Generation: 1", 1), "now", "^waiting: Flux has not looked at Kustomization"},
		{status("False", artifact), applied, "now", "^failing: GitRepository .*: its words"},
		{status("Unknown", ""), applied, "", "^waiting: GitRepository .*: its words"},
		{fetched, status("True", atOld), "now", "^waiting: .* has not applied main@sha1:new yet"},
		{fetched, status("False", atOld), "now", "^waiting: .* has not applied main@sha1:new yet"},
		{fetched, status("False", tryingNew), "now", "^failing: Kustomization .*: its words"},
		{fetched, status("Unknown", tryingNew), "now", "^waiting: Kustomization .*: its words"},
		{fetched, status("Unknown", tryingNew), "", "^synced: old$"},
		{fetched, "spec: {suspend: true}, " + status("True", atOld), "now", "^failing: Kustomization .* is suspended"},
	} {
		api := holding(t, map[kubeobj.Ref]string{gitRepository: c.source, kustomization: c.applied})
		assert.Check(t, cmp.Regexp(c.want, verdict(flux{}.progress(t.Context(), api, c.request))), c)
	}
	assert.Equal(t, verdict(flux{}.progress(t.Context(), holding(t, map[kubeobj.Ref]string{gitRepository: fetched}), "")), "waiting: Kustomization flux-system/flux-system is missing")
}

func rootSyncWith(status string) map[kubeobj.Ref]string {
	return map[kubeobj.Ref]string{rootSync: "spec: {git: {repo: r, branch: main, dir: .}}, status: {" + status + "}"}
}

const (
	observed = "observedGeneration: 2, "
	synced   = "lastSyncedCommit: new, source: {commit: new, gitStatus: {repo: r, branch: main, dir: /}}"
)

func TestConfigSyncsProgress(t *testing.T) {
	for status, want := range map[string]string{
		observed + synced:                  "^synced: new$",
		"observedGeneration: 1, " + synced: "^waiting: Config Sync has not looked",
		observed:                           "^waiting: .* still syncing",
		observed + "lastSyncedCommit: old, source: {commit: new}":                                  "^waiting",
		observed + strings.Replace(synced, "main", "former", 1):                                    "^waiting",
		observed + synced + ", conditions: [{type: Syncing, status: 'True'}]":                      "^waiting",
		observed + synced + ", conditions: [{type: Reconciling, status: 'True'}]":                  "^waiting",
		observed + synced + ", conditions: [{type: Stalled, status: 'False'}]":                     "^synced: new$",
		observed + "conditions: [{type: Stalled, status: 'True', reason: Secret, message: none}]":  "^failing: .* is stalled: Secret: none",
		observed + "source: {errors: [{errorMessage: a}]}, sync: {errors: [{errorMessage: b}]}":    "^failing: .*: a\nb$",
		observed + synced + ", rendering: {errors: [{errorMessage: a}]}":                           "^failing: .*: a$",
		observed + "source: {gitStatus: {repo: r, branch: former}, errors: [{errorMessage: old}]}": "^waiting",
	} {
		assert.Check(t, cmp.Regexp(want, verdict(configSync{}.progress(t.Context(), holding(t, rootSyncWith(status)), ""))), status)
	}
}

func TestAwaitEndsWithACommitANextStepOrAnError(t *testing.T) {
	s := Setup{GitOps: &config.GitOps{Repo: "r", Branch: "main"}, NewKey: true, Login: func() Login { return Login{DeployKey: "ssh-ed25519 A"} }}
	failing := func(message string) string { return `source: {errors: [{errorMessage: "` + message + `"}]}` }
	for status, want := range map[string]string{
		synced: "^true <nil> Synced commit new of main.$",
		failing("Permission denied (publickey)."): "^false <nil> Nothing is synced yet.*\nnext: give it read access to r;",
		failing("couldn't find remote ref main"):  "^false RootSync .*: couldn't find remote ref main\nnext: correct gitops",
	} {
		var notes []string
		done, err := watcher{s, configSync{s}}.Await(t.Context(), holding(t, rootSyncWith(observed+status)), func(note string) { notes = append(notes, note) })
		assert.Equal(t, notes[0], "The deploy key is:\nssh-ed25519 A")
		assert.Check(t, cmp.Regexp(want, fmt.Sprintf("%t %v %s", done, err, strings.Join(notes[1:], ""))))
	}
}
