package kube

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
)

func TestDaemonsRunOnceTheKubeletHasThemAndTheyAreReady(t *testing.T) {
	daemon := func(class string, ready corev1.ConditionStatus) []corev1.Pod {
		return []corev1.Pod{{
			ObjectMeta: metav1.ObjectMeta{Namespace: "x", Name: "proxy", UID: "1", OwnerReferences: []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}},
			Spec:       corev1.PodSpec{PriorityClassName: class},
			Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
		}}
	}
	check := func(inAPI, inKubelet []corev1.Pod) error {
		pods := map[string][]corev1.Pod{"/api/v1/pods": inAPI, "/api/v1/nodes/a/proxy/pods": inKubelet}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			assert.Check(t, json.NewEncoder(w).Encode(corev1.PodList{Items: pods[r.URL.Path]}))
		}))
		defer server.Close()
		return (&Client{typed: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}).DaemonsRun(t.Context(), "a")
	}
	ready, unready := daemon("system-node-critical", corev1.ConditionTrue), daemon("system-node-critical", corev1.ConditionFalse)
	assert.NilError(t, check(ready, ready))
	assert.ErrorContains(t, check(ready, nil), "has not taken up pod x/proxy")
	assert.ErrorContains(t, check(unready, ready), "is not Ready")
	assert.NilError(t, check(daemon("", corev1.ConditionFalse), nil))
}

func TestALeaseSaysWhenItWasRenewed(t *testing.T) {
	client := &Client{typed: fake.NewClientset()}
	renewed, err := client.LeaseRenewed(t.Context(), "kube-controller-manager")
	assert.NilError(t, err)
	assert.Assert(t, renewed.IsZero(), "none has ever held it")

	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "kube-controller-manager"}}
	lease.Spec.RenewTime = new(metav1.NewMicroTime(time.Unix(100, 0)))
	_, err = client.typed.CoordinationV1().Leases(metav1.NamespaceSystem).Create(t.Context(), lease, metav1.CreateOptions{})
	assert.NilError(t, err)
	renewed, err = client.LeaseRenewed(t.Context(), "kube-controller-manager")
	assert.NilError(t, err)
	assert.Equal(t, renewed.Unix(), int64(100))
}
