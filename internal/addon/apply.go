package addon

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
	"slipway/internal/wait"
)

const fieldManager = "slipway-addon"

// Applier compares and applies objects on the server's side.
type Applier struct {
	Manager string
	Mask    kubeobj.Mask
	// MayHoldSecrets, if set, picks the live objects that may hold secrets which Mask does not know.
	// Their diffs show only the texts that the wanted object has too.
	MayHoldSecrets func(live kubeobj.Object) bool
	// Claim marks an object that is about to be sent, or refuses to. live is nil if the cluster has none.
	Claim func(object, live kubeobj.Object) error
}

// Place returns copies in the order in which they are applied, each with a namespace only if its kind has them.
func Place(api *kube.Client, objects []kubeobj.Object, namespace string) []kubeobj.Object {
	var global []kubeobj.Definition
	for _, object := range objects {
		if definition := kubeobj.DefinitionOf(object); definition.Spec.Scope == "Cluster" {
			global = append(global, definition)
		}
	}
	placed := make([]kubeobj.Object, len(objects))
	for i, object := range objects {
		ref := kubeobj.RefOf(object)
		if ref.Namespace == "" {
			ref.Namespace = namespace
		}
		if api != nil {
			ref = api.Place(ref)
		}
		if openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: object.GetAPIVersion(), Kind: ref.Kind}) ||
			slices.ContainsFunc(global, func(d kubeobj.Definition) bool { return d.Defines(ref) }) {
			ref.Namespace = ""
		}
		placed[i] = object.DeepCopy()
		placed[i].SetNamespace(ref.Namespace)
	}
	slices.SortStableFunc(placed, func(a, b kubeobj.Object) int { return int(kubeobj.RefOf(a).Rank() - kubeobj.RefOf(b).Rank()) })
	return placed
}

// Compare returns what applying the objects would change, and the live object under each name. Call Place on them first.
func (a Applier) Compare(ctx context.Context, view View, objects []kubeobj.Object) (all []plan.Change, lives []kubeobj.Object, _ error) {
	changes := make([][]plan.Change, len(objects))
	lives = make([]kubeobj.Object, len(objects))
	failures := wait.Each(objects, func(i int, object kubeobj.Object) (err error) {
		changes[i], lives[i], err = a.compare(ctx, view.API, object)
		return err
	})
	if err := context.Cause(ctx); err != nil {
		return nil, nil, err
	}
	// Namespaces and definitions come first, so by each object it is known whether something before it changes.
	var refusals []error
	for i, object := range objects {
		ref := kubeobj.RefOf(object)
		if failures[i] != nil {
			var refusal error
			changes[i], refusal = a.foresee(view, object, failures[i])
			refusals = append(refusals, refusal)
		}
		all = append(all, changes[i]...)
		if ref.Rank() == kubeobj.Namespaces {
			view.Namespaces = append(slices.Clone(view.Namespaces), ref.Name)
		}
		if rank := ref.Rank(); len(changes[i]) > 0 && rank != kubeobj.Namespaces && rank != kubeobj.Settings {
			view.EarlierAddonChanges = true
		}
	}
	if err := wait.Few(refusals); err != nil {
		if !fail.HasNext(err) {
			err = fail.Refused.Errorf("%w", err).
				Then("correct the object; if a field cannot be changed, delete the object so that apply makes it anew, " +
					"but first save any data that it holds")
		}
		return nil, nil, a.Mask.Error(err)
	}
	return all, lives, nil
}

func (a Applier) compare(ctx context.Context, api *kube.Client, object kubeobj.Object) (_ []plan.Change, live kubeobj.Object, err error) {
	if api == nil {
		return a.Mask.Changes(nil, object), nil, nil
	}
	if live, err = api.Live(ctx, object); err != nil {
		return nil, nil, err
	}
	if live != nil && live.GetDeletionTimestamp() != nil {
		return a.Mask.Changes(nil, object), nil, nil
	}
	claimed := object.DeepCopy()
	if err := a.Claim(claimed, live); err != nil {
		return nil, live, err
	}
	next, err := api.Try(ctx, a.Manager, claimed)
	switch {
	case err != nil && live == nil:
		return nil, nil, absentError{err}
	case err != nil:
		return nil, live, err
	case live == nil:
		// The server's defaults would only lengthen the diff.
		next = object
	case a.MayHoldSecrets != nil && a.MayHoldSecrets(live):
		return a.Mask.Only(claimed).Changes(live, next), live, nil
	}
	return a.Mask.Changes(live, next), live, nil
}

// absentError is the failure to try an object that is known not to exist.
type absentError struct{ error }

func (e absentError) Unwrap() error { return e.error }

// foresee decides whether what kept an object from being tried will have passed by its turn.
func (a Applier) foresee(view View, object kubeobj.Object, err error) ([]plan.Change, error) {
	ref := kubeobj.RefOf(object)
	namespace := kube.MissingNamespace(err)
	_, absent := errors.AsType[absentError](err)
	awaited := view.EarlierAddonChanges && ref.Rank() == kubeobj.Custom
	switch {
	case fail.HasNext(err):
		return nil, err
	case kube.UnknownKind(err) && !awaited:
		return nil, fail.Refused.Errorf("%s: the cluster has no kind %s in %s", ref.Title(), ref.Kind, object.GetAPIVersion()).
			Then("correct its apiVersion and kind, or name the add-on that brings it under after")
	case namespace != "" && !view.EarlierAddonChanges && !slices.Contains(view.Namespaces, namespace):
		return nil, fail.Refused.Errorf("%s: the cluster has no namespace %s", ref.Title(), namespace).
			Then("add a Namespace to the add-on, or name the add-on that has it under after, or run `kubectl create namespace %s`", namespace)
	case kube.Rejected(err) && !awaited:
		return nil, err
	case kube.UnknownKind(err), absent:
		// Admission may look for other objects that are still to be made.
		return a.Mask.Changes(nil, object), nil
	case kube.Denied(err) && !awaited:
		return nil, fail.Refused.Errorf("%w", err).Then("check your permissions and the cluster's policies")
	}
	// A webhook that is down must not keep back the change that repairs it.
	return []plan.Change{{Action: plan.Verify, Subject: ref.Title(), Detail: "it cannot be compared now: " + a.Mask.Error(err).Error()}}, nil
}

// Apply applies the objects rank by rank, each once the one before has been accepted. Call Place on them first.
func (a Applier) Apply(ctx context.Context, api *kube.Client, objects []kubeobj.Object) error {
	for rank := kubeobj.Namespaces; rank <= kubeobj.Custom; rank++ {
		batch := slices.DeleteFunc(slices.Clone(objects), func(object kubeobj.Object) bool { return kubeobj.RefOf(object).Rank() != rank })
		err := wait.ForAll(ctx, "the API to accept every object", ApplyLimit, batch, func(ctx context.Context, object kubeobj.Object) error {
			return a.apply(ctx, api, object)
		})
		if err == nil && rank == kubeobj.Definitions {
			err = wait.ForAll(ctx, "the new kinds", ApplyLimit, kubeobj.Refs(batch), api.ObjectReady)
		}
		if err != nil {
			return a.Mask.Error(err)
		}
	}
	return nil
}

func (a Applier) apply(ctx context.Context, api *kube.Client, object kubeobj.Object) error {
	ref := api.Place(kubeobj.RefOf(object))
	live, err := api.Live(ctx, object)
	if live != nil && live.GetDeletionTimestamp() != nil {
		return kube.Lingering(live)
	}
	object = object.DeepCopy()
	object.SetNamespace(ref.Namespace)
	if err == nil {
		err = a.Claim(object, live)
	}
	if err == nil {
		err = api.ApplyAs(ctx, a.Manager, object)
	}
	switch {
	case kube.UnknownKind(err) && ref.Rank() != kubeobj.Custom:
		return wait.Permanent(err)
	case kube.Denied(err) && ref.Is("Pod"):
		return err // a new namespace gets its default service account a moment later
	}
	return permanentIfFinal(err)
}

// applier marks only what slipway itself creates, so that an object which was there before is never deleted.
func (t Target) applier() Applier {
	mask := kubeobj.Mask{Elsewhere: t.Secrets}
	return Applier{Manager: fieldManager, Mask: mask, MayHoldSecrets: t.mayHoldSecrets, Claim: func(object, live kubeobj.Object) error {
		switch {
		case live == nil || t.owns(live):
			kubeobj.Annotate(object, kubeobj.Owner, t.UID)
		case live.GetAnnotations()[kubeobj.Owner] != "":
			return fail.Refused.Errorf("%s was installed from another slipway file or workspace", kubeobj.RefOf(live).Title()).
				Then("keep it in one of them; to take it over, run `%s`", disown(kubeobj.RefOf(live)))
		}
		return nil
	}}
}

// disown is the command that removes the mark of the state that installed an object.
func disown(ref kubeobj.Ref) string {
	command := "kubectl annotate " + fail.Quote(ref.GroupKind().String()+"/"+ref.Name) + " " + kubeobj.Owner + "-"
	if ref.Namespace != "" {
		command += " -n " + ref.Namespace
	}
	return command
}

func (t Target) owns(live kubeobj.Object) bool {
	return live != nil && live.GetAnnotations()[kubeobj.Owner] == t.UID
}

// named says which add-on an error is about.
func named(name string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("add-on %s: %w", name, err)
}
