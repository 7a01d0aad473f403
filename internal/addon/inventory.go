package addon

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/wait"
)

// The inventory is kept in the cluster, so that a restore brings back the one that fits the objects.
const (
	inventoryNamespace = "slipway"
	formatAnnotation   = "slipway/format"
	inventoryFormat    = "1"
)

// entry is what one add-on has put in the cluster, or was about to.
type entry struct {
	After      []string      `json:"after,omitempty"`
	Objects    []kubeobj.Ref `json:"objects,omitempty"`
	Releases   []Release     `json:"releases,omitempty"`
	KeepShared bool          `json:"spares,omitempty"`
	// Ran has the digests of the Jobs that have finished and that delete themselves.
	Ran []string `json:"ran,omitempty"`
	// Settled is set once it has been healthy as it is now.
	Settled bool `json:"settled,omitempty"`
}

type inventory map[string]entry

func inventoryRef(cluster string) kubeobj.Ref {
	return kubeobj.Ref{Kind: "ConfigMap", Namespace: inventoryNamespace, Name: cluster}
}

// Owner returns the UID under which add-ons have been installed for that name, or "".
func Owner(ctx context.Context, api *kube.Client, cluster string) (string, error) {
	live, err := api.Get(ctx, inventoryRef(cluster))
	if live == nil {
		return "", err
	}
	return live.GetAnnotations()[kubeobj.Owner], nil
}

func (t Target) readInventory(ctx context.Context, api *kube.Client) (inventory, error) {
	ref := inventoryRef(t.Name)
	entries := inventory{}
	if api == nil {
		return entries, nil
	}
	live, err := api.Get(ctx, ref)
	if live == nil {
		return entries, err
	}
	held, err := kubeobj.As[corev1.ConfigMap](live)
	switch format := held.Annotations[formatAnnotation]; {
	case err != nil:
		return nil, err
	case held.Annotations[kubeobj.Owner] != t.UID:
		return nil, fail.Refused.Errorf("the cluster has add-ons under the name %s from another state (%s)", t.Name, ref.Title()).
			Then("fetch that state, or move this one away and run `slipway recover`; for a second set of add-ons, pass --workspace NAME")
	case format != inventoryFormat:
		return nil, fail.Refused.Errorf("%s has format %q, and this slipway reads only %s", ref.Title(), format, inventoryFormat).
			Then("upgrade slipway")
	}
	for name, text := range held.Data {
		var e entry
		if err := json.Unmarshal([]byte(text), &e); err != nil {
			return nil, fail.Refused.Errorf("the key %s of %s is damaged: %w", name, ref.Title(), err).
				Then("run `kubectl patch configmap %s -n %s -p '{\"data\": {%q: null}}'`; the next apply lists the add-on's objects again",
					ref.Name, ref.Namespace, name)
		}
		// An object was listed before its kind existed, when nothing said whether that has namespaces.
		listed := e.Objects
		e.Objects = nil
		for _, object := range listed {
			e.Objects = with(e.Objects, api.Place(object))
		}
		entries[name] = e
	}
	return entries, nil
}

// with appends the items that the list lacks.
func with[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func without[T comparable](list, items []T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return slices.Contains(items, item) })
}

// inventoryWriter lets parallel steps change the inventory.
type inventoryWriter struct {
	Target
	writing sync.Mutex
}

// edit forgets an add-on whose change returns false.
func (w *inventoryWriter) edit(ctx context.Context, api *kube.Client, name string, change func(*entry) (keep bool)) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	return wait.Until(ctx, "the list of add-ons to be saved", ApplyLimit, func(ctx context.Context) error {
		entries, err := w.readInventory(ctx, api)
		if err == nil {
			e := entries[name]
			delete(entries, name)
			if change(&e) {
				entries[name] = e
			}
			err = w.write(ctx, api, entries)
		}
		return permanentIfFinal(err)
	})
}

func (w *inventoryWriter) write(ctx context.Context, api *kube.Client, entries inventory) error {
	body := corev1.ConfigMap{Data: map[string]string{}}
	for name, e := range entries {
		text, err := json.Marshal(e)
		if err != nil {
			return err
		}
		body.Data[name] = string(text)
	}
	object := kubeobj.Build("v1", inventoryRef(w.Name), &body)
	object.SetAnnotations(map[string]string{kubeobj.Owner: w.UID, formatAnnotation: inventoryFormat})
	return inInventoryNamespace(ctx, api, func() error { return api.Apply(ctx, object) })
}

// inInventoryNamespace repeats a write that fails for lack of the namespace, having made that.
func inInventoryNamespace(ctx context.Context, api *kube.Client, write func() error) error {
	err := write()
	if kube.MissingNamespace(err) == "" {
		return err
	}
	namespace := kubeobj.Build("v1", kubeobj.Namespace(inventoryNamespace), nil)
	kubeobj.Annotate(namespace, formatAnnotation, inventoryFormat)
	if err := api.Apply(ctx, namespace); err != nil {
		return err
	}
	return write()
}

// discard removes the inventory, and its namespace unless something else is in that.
func (w *inventoryWriter) discard(ctx context.Context, api *kube.Client) error {
	return wait.Until(ctx, "the list of add-ons to go", ApplyLimit, func(ctx context.Context) error {
		list, err := api.Get(ctx, inventoryRef(w.Name))
		if list != nil {
			err = api.Delete(ctx, list)
		}
		if err != nil {
			return permanentIfFinal(err)
		}
		namespace, err := api.Get(ctx, kubeobj.Namespace(inventoryNamespace))
		if namespace == nil || namespace.GetAnnotations()[formatAnnotation] == "" {
			return err
		}
		if others, err := api.Occupants(ctx, namespace); err != nil || len(others) > 0 {
			return nil // an empty namespace does no harm
		}
		return permanentIfFinal(api.Delete(ctx, namespace))
	})
}

func permanentIfFinal(err error) error {
	if kube.Rejected(err) || kube.Denied(err) || fail.HasNext(err) {
		return wait.Permanent(err)
	}
	return err
}
