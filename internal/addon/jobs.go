package addon

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/kube"
	"slipway/internal/kubeobj"
)

// passingJob returns a digest of a Job that Kubernetes deletes once it has finished, and "" for anything else.
func passingJob(object kubeobj.Object) string {
	_, passes, _ := unstructured.NestedInt64(object.Object, "spec", "ttlSecondsAfterFinished")
	if !passes || !kubeobj.RefOf(object).Is("Job.batch") {
		return ""
	}
	// What was decoded from JSON always encodes.
	encoded, _ := json.Marshal(object.Object)
	return fmt.Sprintf("%.8x", sha256.Sum256(encoded))
}

func passingJobs(objects []kubeobj.Object) (digests []string) {
	for _, object := range objects {
		digests = with(digests, passingJob(object))
	}
	return without(digests, []string{""})
}

// withoutSpentJobs leaves out the Jobs that have run as they are and have gone since, so that no apply runs them again.
func withoutSpentJobs(ctx context.Context, api *kube.Client, objects []kubeobj.Object, recorded entry) (due []kubeobj.Object, _ error) {
	for _, object := range objects {
		if slices.Contains(recorded.Ran, passingJob(object)) {
			live, err := api.Live(ctx, object)
			if err != nil {
				return nil, err
			}
			if live == nil {
				continue
			}
		}
		due = append(due, object)
	}
	return due, nil
}
