package kube

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
)

// database is a StatefulSet of two ready pods on the node a, under a budget that allows one eviction.
type database struct {
	node    *corev1.Node
	set     *appsv1.StatefulSet
	pods    []*corev1.Pod
	budgets []*policyv1.PodDisruptionBudget
}

func newDatabase() *database {
	db := &database{node: readyNode(false), set: &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "x", Name: "db"}, Spec: appsv1.StatefulSetSpec{Replicas: new(int32(2))},
	}}
	for i := range 2 {
		db.pods = append(db.pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "x", Name: fmt.Sprint("db-", i), Labels: map[string]string{"app": "db"},
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "db", Controller: new(true)}},
			},
			Spec: corev1.PodSpec{NodeName: "a"},
			Status: corev1.PodStatus{
				Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			},
		})
	}
	db.addBudget("x", "db")
	return db
}

func (db *database) addBudget(namespace, name string) {
	db.budgets = append(db.budgets, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}},
		Status:     policyv1.PodDisruptionBudgetStatus{ExpectedPods: 2, CurrentHealthy: 2, DesiredHealthy: 1, DisruptionsAllowed: 1},
	})
}

func (db *database) needAll() {
	db.budgets[0].Status.DesiredHealthy = 2
	db.budgets[0].Status.DisruptionsAllowed = 0
}

func (db *database) obstacles(t *testing.T) (lines []string) {
	objects := []runtime.Object{db.node, db.set}
	for _, pod := range db.pods {
		objects = append(objects, pod)
	}
	for _, budget := range db.budgets {
		objects = append(objects, budget)
	}
	found, err := (&Client{typed: fake.NewClientset(objects...)}).DrainObstacles(t.Context(), "a", "gone")
	assert.NilError(t, err)
	for _, obstacle := range found {
		assert.DeepEqual(t, obstacle.Nodes, []string{"a"})
		lines = append(lines, map[bool]string{true: "certain: ", false: "may pass: "}[obstacle.Certain]+obstacle.Cause)
	}
	return lines
}

func TestDrainObstacles(t *testing.T) {
	const notNow = "may pass: disruption budget x/db allows no eviction now"
	for name, c := range map[string]struct {
		edit func(*database)
		want string
	}{
		"a budget with room":            {func(*database) {}, ""},
		"a budget of another namespace": {func(db *database) { db.addBudget("y", "db") }, ""},
		"no controller":                 {func(db *database) { db.pods[0].OwnerReferences = nil }, "certain: pod x/db-0 has no controller"},
		"no controller, and a deadline": {func(db *database) {
			db.pods[0].OwnerReferences = nil
			db.pods[0].Spec.ActiveDeadlineSeconds = new(int64(60))
		}, "may pass: pod x/db-0 has no controller"},
		"two budgets": {func(db *database) { db.addBudget("x", "more") }, "certain: StatefulSet x/db is under the disruption budgets db and more"},
		"a budget that needs all": {
			(*database).needAll, "certain: disruption budget x/db can never allow an eviction: it needs 2 healthy pods of 2",
		},
		"on a node that is not Ready": {func(db *database) {
			db.needAll()
			db.node.Status.Conditions = nil
		}, ""},
		"with a replica on its way": {func(db *database) {
			db.needAll()
			db.set.Spec.Replicas = new(int32(3))
		}, notNow},
		"just edited": {func(db *database) {
			db.needAll()
			db.budgets[0].Generation = 2
		}, notNow},
		"of an operator": {func(db *database) {
			db.needAll()
			db.budgets[0].OwnerReferences = []metav1.OwnerReference{{Kind: "Cluster", Name: "db"}}
		}, notNow},
		"for the primary alone": {func(db *database) {
			db.needAll()
			db.pods[1].Labels = nil
		}, notNow},
		"whose pods are all unready, and may go": {func(db *database) {
			db.needAll()
			db.budgets[0].Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
			db.pods[0].Status.Conditions = nil
			db.pods[1].Status.Conditions = nil
		}, ""},
		"a budget that a sick pod has used up": {func(db *database) {
			db.pods[1].Status.Conditions = nil
			db.budgets[0].Status.CurrentHealthy = 1
			db.budgets[0].Status.DisruptionsAllowed = 0
		}, notNow + ": it needs 1 healthy pods, and has 1"},
		"a finalizer": {func(db *database) {
			db.pods[0].DeletionTimestamp = new(metav1.Now())
			db.pods[0].Finalizers = []string{"example.com/hold"}
		}, "may pass: pod x/db-0 is stopping, and waits for the finalizers example.com/hold"},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase()
			c.edit(db)
			found := db.obstacles(t)
			if c.want == "" {
				assert.Assert(t, cmp.Len(found, 0))
				return
			}
			assert.Assert(t, cmp.Len(found, 1))
			assert.Assert(t, strings.HasPrefix(found[0], c.want), found[0])
		})
	}
}
