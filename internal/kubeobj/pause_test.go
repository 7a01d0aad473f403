package kubeobj

import (
	"maps"
	"testing"

	"gotest.tools/v3/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPauseEndsOnlyItself(t *testing.T) {
	for _, theirs := range []map[string]string{{"other": "kept"}, {operatorHold.key: "true"}} {
		meta := metav1.ObjectMeta{Annotations: maps.Clone(theirs)}
		operatorHold.set(&meta, "Node", true)
		assert.Equal(t, meta.Annotations[operatorHold.key], "true")
		assert.Equal(t, len(operatorHold.set(&meta, "Node", true)), 0)
		operatorHold.set(&meta, "Node", false)
		assert.DeepEqual(t, meta.Annotations, theirs)
	}
}
