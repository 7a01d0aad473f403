//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	clientset "k8s.io/client-go/kubernetes"

	"slipway/test/harness"
)

const (
	syncedCommit      = "0123456789abcdef0123456789abcdef01234567"
	syncedWorkload    = "synced"
	stalledMessage    = "the reconciler cannot be scheduled"
	propagationPolicy = "configsync.gke.io/deletion-propagation-policy"
)

type syncState int

const (
	syncing syncState = iota
	refusing
	stalled
	synced
	// finalizing is synced, and lets a deleted RootSync go.
	finalizing
)

// syncController plays Config Sync and Gatekeeper, as their documentation has them. It ignores every error,
// since it tries again in a moment, and what it fails to do the test waits for in vain.
type syncController struct {
	objects dynamic.Interface
	typed   *clientset.Clientset

	mu    sync.Mutex
	state syncState
}

func startSyncController(t *testing.T, k harness.Kubectl) *syncController {
	s := &syncController{objects: dynamic.NewForConfigOrDie(k.REST(t)), typed: clientset.NewForConfigOrDie(k.REST(t))}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			s.mu.Lock()
			s.reconcile(ctx)
			s.mu.Unlock()
		}
	})
	return s
}

// become returns once the cluster shows the state.
func (s *syncController) become(state syncState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = state
	s.reconcile(context.Background())
}

func (s *syncController) reconcile(ctx context.Context) {
	patch := func(resource dynamic.ResourceInterface, name, text string, subresource ...string) {
		_, _ = resource.Patch(ctx, name, types.MergePatchType, []byte(text), metav1.PatchOptions{}, subresource...)
	}
	templates := s.objects.Resource(schema.GroupVersionResource{Group: "templates.gatekeeper.sh", Version: "v1", Resource: "constrainttemplates"})
	for _, name := range []string{"owners", "limits"} {
		patch(templates, name, `{"status": {"created": true}}`, "status")
	}

	syncs := s.objects.Resource(schema.GroupVersionResource{Group: "configsync.gke.io", Version: "v1beta1", Resource: "rootsyncs"}).Namespace(configSyncNamespace)
	live, err := syncs.Get(ctx, "root-sync", metav1.GetOptions{})
	workloads := s.typed.CoreV1().ConfigMaps("default")
	switch {
	case err != nil:
	case live.GetDeletionTimestamp() == nil:
		patch(syncs, live.GetName(), `{"metadata": {"finalizers": ["configsync.gke.io/reconciler"]}}`)
		if s.state >= synced {
			_, _ = workloads.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: syncedWorkload}}, metav1.CreateOptions{})
		}
		patch(syncs, live.GetName(), s.status(live), "status")
	case s.state == finalizing:
		if live.GetAnnotations()[propagationPolicy] == "Foreground" {
			_ = workloads.Delete(ctx, syncedWorkload, metav1.DeleteOptions{})
		}
		patch(syncs, live.GetName(), `{"metadata": {"finalizers": null}}`)
	}
}

func (s *syncController) status(live *unstructured.Unstructured) string {
	commit, conditions, failures := syncedCommit, "", ""
	switch s.state {
	case syncing:
		commit, conditions = "", `{"type": "Syncing", "status": "True", "reason": "Sync"}`
	case refusing:
		commit, failures = "", `{"code": "2004", "errorMessage": "KNV2004: error in the git-sync container: git@git.example.com: Permission denied (publickey)."}`
	case stalled:
		conditions = `{"type": "Stalled", "status": "True", "reason": "Deployment", "message": "` + stalledMessage + `"}`
	}
	return fmt.Sprintf(`{"status": {"observedGeneration": %d, "conditions": [%s], "lastSyncedCommit": %q, "source": {"commit": %[3]q, "errors": [%s]}, "sync": {"commit": %[3]q}}}`,
		live.GetGeneration(), conditions, commit, failures)
}
