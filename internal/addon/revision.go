package addon

import (
	"context"
	"encoding/json"
	"strconv"

	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/wait"
)

// An attached cluster has no machine of slipway's to hold a copy of the state, so the inventory's annotations say which is the newest.
const (
	revisionAnnotation = "slipway/state-revision"
	serialAnnotation   = "slipway/state-serial"
	lockAnnotation     = "slipway/state-lock"
)

// Revision is that of the state which last changed the add-ons. It is zero for a cluster with no inventory.
type Revision struct {
	ID     string
	Serial uint64
	// Lock names the run that is changing them, if any.
	Lock string
	// Tag is the inventory's resource version.
	Tag string
}

// ReadRevision returns the revision of the state that the inventory records.
func (t Target) ReadRevision(ctx context.Context) (Revision, error) {
	live, err := t.API.Get(ctx, inventoryRef(t.Name))
	if live == nil {
		return Revision{}, err
	}
	annotations := live.GetAnnotations()
	serial, _ := strconv.ParseUint(annotations[serialAnnotation], 10, 63)
	return Revision{
		ID: annotations[revisionAnnotation], Serial: serial, Lock: annotations[lockAnnotation],
		Tag: live.GetResourceVersion(),
	}, nil
}

// SwapRevision writes the revision only if the inventory still has its tag. With no tag, it creates the inventory.
func (t Target) SwapRevision(ctx context.Context, next Revision) (swapped bool, err error) {
	annotations := map[string]string{
		revisionAnnotation: next.ID,
		serialAnnotation:   strconv.FormatUint(next.Serial, 10),
		lockAnnotation:     next.Lock,
	}
	err = wait.Until(ctx, "the state's revision to be saved", ApplyLimit, func(ctx context.Context) (err error) {
		if next.Tag == "" {
			err = t.createInventory(ctx, annotations)
		} else {
			err = t.annotateInventory(ctx, next.Tag, annotations)
		}
		swapped = err == nil
		if kube.Overtaken(err) {
			return nil
		}
		return permanentIfFinal(err)
	})
	return swapped, err
}

func (t Target) createInventory(ctx context.Context, annotations map[string]string) error {
	annotations[kubeobj.Owner] = t.UID
	annotations[formatAnnotation] = inventoryFormat
	object := kubeobj.Build("v1", inventoryRef(t.Name), nil)
	object.SetAnnotations(annotations)
	return inInventoryNamespace(ctx, t.API, func() error { return t.API.Create(ctx, object) })
}

func (t Target) annotateInventory(ctx context.Context, resourceVersion string, annotations map[string]string) error {
	type metadata struct {
		ResourceVersion string            `json:"resourceVersion"`
		Annotations     map[string]string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {resourceVersion, annotations}})
	if err != nil {
		return err
	}
	return t.API.Patch(ctx, inventoryRef(t.Name), string(patch))
}
