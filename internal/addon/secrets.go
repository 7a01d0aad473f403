package addon

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/kubeobj"
	"slipway/internal/wait"
)

// learnSecrets gathers the values that no add-on's diff or error may show: the target's, those of the Secrets that the add-ons
// should have, and those of the Secrets that they have now. A value may be on its way from a Secret to another kind, or back.
func (p *planner) learnSecrets(ctx context.Context) {
	var objects []kubeobj.Object
	var refs []kubeobj.Ref
	for _, it := range p.items {
		objects = append(objects, it.objects...)
		refs = append(refs, kubeobj.Refs(it.objects)...)
	}
	for _, e := range p.recorded {
		refs = append(refs, e.Objects...)
	}
	if p.API != nil {
		var secrets []kubeobj.Ref
		for _, ref := range refs {
			if ref.Is("Secret") {
				secrets = with(secrets, ref)
			}
		}
		lives := make([]kubeobj.Object, len(secrets))
		failures := wait.Each(secrets, func(i int, ref kubeobj.Ref) (err error) {
			lives[i], err = p.API.Get(ctx, ref)
			return err
		})
		p.secretUnread = wait.Few(failures) != nil
		objects = append(objects, lives...)
	}
	p.Secrets = slices.Concat(p.Secrets, SecretValues(objects, refs))
}

// SecretValues returns the values of the Secrets among the objects, which may be nil.
// It leaves out one that is in an object's name, as a user's name often is: every plan shows those.
func SecretValues(objects []kubeobj.Object, named []kubeobj.Ref) []string {
	return slices.DeleteFunc(kubeobj.SecretValues(objects), func(value string) bool {
		return slices.ContainsFunc(named, func(ref kubeobj.Ref) bool { return strings.Contains(ref.Name, value) || ref.Namespace == value })
	})
}

// mayHoldSecrets reports whether the live object may hold a secret that learnSecrets does not know.
// One that a chart made may have any of that chart's values in it.
func (t Target) mayHoldSecrets(live kubeobj.Object) bool {
	return t.secretUnread || live.GetAnnotations()[ReleaseName] != ""
}
