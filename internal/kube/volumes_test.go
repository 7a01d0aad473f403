package kube

import (
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func using(pod *corev1.Pod, claim string) *corev1.Pod {
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: source})
	return pod
}

var (
	localSource    = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}}
	hostPathSource = corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}
	csiSource      = corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disks"}}
)

// boundVolume has the claim of the same name. Without a label, it has no node affinity.
func boundVolume(name string, source corev1.PersistentVolumeSource, label string, values ...string) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
		Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: source, ClaimRef: &corev1.ObjectReference{Namespace: "x", Name: name}},
	}
	if label != "" {
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: label, Operator: corev1.NodeSelectorOpIn, Values: values}}}
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
	}
	return volume
}

func TestClaimsThatLoseTheirDataWithANode(t *testing.T) {
	released := boundVolume("released", localSource, corev1.LabelHostname, "a")
	released.Status.Phase = corev1.VolumeReleased
	d := newDraining(t, released,
		boundVolume("unused", localSource, corev1.LabelHostname, "a"),
		boundVolume("elsewhere", localSource, corev1.LabelHostname, "b"),
		boundVolume("provisioned", hostPathSource, corev1.LabelHostname, "a"),
		boundVolume("by-zone", localSource, corev1.LabelTopologyZone, "zone-a"),
		boundVolume("lvm", csiSource, corev1.LabelHostname, "a"),
		boundVolume("cloud-disk", csiSource, corev1.LabelTopologyZone, "zone-a"),
		boundVolume("path-here", hostPathSource, ""), using(replica("1", "a", true), "path-here"),
		boundVolume("path-there", hostPathSource, ""), using(replica("2", "b", true), "path-there"),
		boundVolume("path-anywhere", hostPathSource, ""),
		boundVolume("no-node", localSource, corev1.LabelHostname, "deleted"),
	)
	found, err := d.LocalClaims(t.Context(), "a", "deleted")
	assert.NilError(t, err)
	got := map[string]string{}
	for node, claims := range found {
		for _, claim := range claims {
			got[node] += fmt.Sprint(claim.Name, map[bool]string{true: "?"}[claim.Unsure], " ")
		}
	}
	assert.DeepEqual(t, got, map[string]string{"a": "by-zone lvm path-anywhere? path-here provisioned unused ", "deleted": "no-node path-anywhere? "})
}

func TestPodsThatCannotMoveAreNamed(t *testing.T) {
	selective := replica("selective", "a", true)
	selective.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "a"}
	d := newDraining(t, selective, replica("free", "a", true), using(replica("db", "a", true), "data"), boundVolume("data", localSource, corev1.LabelHostname, "a"))
	found, err := d.Immovable(t.Context(), "a")
	assert.NilError(t, err)
	assert.DeepEqual(t, found, []string{
		"pod x/db cannot move from a: no other node can reach the volume of persistentvolumeclaim/x/data",
		"pod x/selective cannot move from a: its node selector or affinity matches no other node that takes it",
	})
}
