package helm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"slipway/internal/addon"
	"slipway/internal/fail"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
)

// intent is a release's history beside what it should be.
type intent struct {
	history
	description string
	values      map[string]any
	encoded     []byte
	labels      map[string]string
	mask        kubeobj.Mask
	// dropsSecret is set if the live objects were made from a secret that the values no longer have.
	// Nothing says what the templates made of it.
	dropsSecret bool
}

func (c *Chart) intend(ctx context.Context, api *kube.Client) (in intent, err error) {
	if in.values, err = c.values(); err != nil {
		return in, err
	}
	in.encoded, _ = c.encodedValues()
	if in.description, err = c.description(ctx); err != nil {
		return in, err
	}
	if in.history, err = readHistory(ctx, api, c.Target, c.stays); err != nil {
		return in, err
	}
	in.labels = c.secretLabels(in.values)
	in.mask = kubeobj.Mask{Secrets: c.Secrets, Former: formerSecrets(in.all, in.labels)}
	in.dropsSecret = slices.ContainsFunc(formerSecrets(in.recent, in.labels), func(old string) bool {
		return !slices.Contains(c.Secrets, old)
	})
	switch {
	case in.status() == common.StatusUninstalled || in.last().Labels[ownerLabel] == c.env.UID:
		in.labels[ownerLabel] = c.env.UID
	case in.last().Labels[ownerLabel] != "":
		return in, fail.Refused.Errorf("%s was installed from another slipway file or workspace", in.Title()).
			Then("keep it in one of them, or give it another name")
	}
	return in, nil
}

// current reports whether the last revision is the wanted one, so that at most its objects have drifted.
func (in intent) current() bool {
	return in.status() == common.StatusDeployed && in.last().Info.Description == in.description &&
		bytes.Equal(encodedConfig(in.last()), in.encoded)
}

// needsConsent reports whether somebody else installed the release, and slipway has not upgraded it since they last did.
func (in intent) needsConsent() bool {
	ours := func(r *release.Release) bool { return strings.HasPrefix(r.Info.Description, descriptionStart) }
	return in.labels[ownerLabel] == "" && !slices.ContainsFunc(in.recent, ours)
}

func (in intent) takeover() addon.Takeover {
	return addon.Takeover{
		Name: "release/" + in.Namespace + "/" + in.Name,
		Harm: in.Title() + " is not slipway's, and would lose its values and every object that the file's chart lacks",
	}
}

// deployed returns the last revision's objects. A Job that has finished and gone is not run again.
func (in intent) deployed() ([]kubeobj.Object, error) {
	objects, err := in.objectsOf(in.last())
	return slices.DeleteFunc(objects, func(object kubeobj.Object) bool { return kubeobj.RefOf(object).Is("Job.batch") }), err
}

// applier sends objects as Helm does.
func (in intent) applier() addon.Applier {
	return addon.Applier{Manager: manager, Mask: in.mask, MayHoldSecrets: in.mayHoldSecrets, Claim: func(object, live kubeobj.Object) error {
		if live != nil && !in.Holds(live) && !in.current() {
			return fail.Refused.Errorf("%s exists, and is not a part of %s", kubeobj.RefOf(live).Title(), in.Title()).
				Then("delete it; or give it the annotations %s=%s and %s=%s, and the label app.kubernetes.io/managed-by=Helm",
					addon.ReleaseName, in.Name, addon.ReleaseNamespace, in.Namespace)
		}
		kubeobj.Label(object, "app.kubernetes.io/managed-by", "Helm")
		kubeobj.Annotate(object, addon.ReleaseName, in.Name)
		kubeobj.Annotate(object, addon.ReleaseNamespace, in.Namespace)
		return nil
	}}
}

// foreign reports whether the last revision may be somebody else's, so that nothing says which of its values are secrets.
func (in intent) foreign() bool {
	return in.last() != nil && !strings.HasPrefix(in.last().Info.Description, descriptionStart)
}

// mayHoldSecrets reports whether a live object may hold secrets whose values are not known.
// An object with no revision at all has been kept from a release that is gone.
func (in intent) mayHoldSecrets(kubeobj.Object) bool {
	return in.last() == nil || in.foreign() || in.dropsSecret
}

// hidingSecretsOf returns the intent with a mask that knows the Secrets among the objects and in the recent revisions,
// since a chart may repeat their values in other objects.
func (in intent) hidingSecretsOf(objects []kubeobj.Object) (intent, error) {
	for _, revision := range in.recent {
		earlier, err := in.objectsOf(revision)
		if err != nil {
			return in, err
		}
		objects = slices.Concat(objects, earlier)
	}
	in.mask.Elsewhere = slices.Concat(in.mask.Elsewhere, addon.SecretValues(objects, kubeobj.Refs(objects)))
	return in, nil
}

// Compare implements addon.Chart.
func (c *Chart) Compare(ctx context.Context, view addon.View) (found addon.Comparison, _ error) {
	c.stays = view.Stays
	in, err := c.intend(ctx, view.API)
	if err != nil {
		return found, err
	}
	in.mask.Elsewhere = view.Secrets
	if !in.current() {
		found, err = c.compareRevision(ctx, view, in)
		c.shown = found.Deletes
		c.takesOver = in.needsConsent()
		if c.takesOver {
			found.Takeovers = []addon.Takeover{in.takeover()}
		}
		return found, in.mask.Error(err)
	}
	objects, err := in.deployed()
	if err == nil {
		in.mask.Elsewhere = slices.Concat(in.mask.Elsewhere, addon.SecretValues(objects, kubeobj.Refs(objects)))
		found.Changes, _, err = in.applier().Compare(ctx, view, objects)
	}
	// A release that is as it should be needs no chart. One that has drifted needs it, to tell what its diffs must hide.
	if err == nil && len(found.Changes) > 0 && len(c.Secrets) > 0 {
		in.mask.Secrets = slices.Concat(in.mask.Secrets, c.derivedLines(ctx, in.history, objects))
		found.Changes, _, err = in.applier().Compare(ctx, view, objects)
	}
	found.Holds = kubeobj.Refs(objects)
	found.Changes = addon.MarkMissing(found.Changes, found.Holds)
	return found, in.mask.Error(err)
}

func (c *Chart) compareRevision(ctx context.Context, view addon.View, in intent) (found addon.Comparison, _ error) {
	next, err := c.render(ctx, in.history)
	if cause, early := errors.AsType[templateError](err); early && view.EarlierAddonChanges {
		change := in.change(c.Version)
		change.Action = plan.Verify
		change.Detail = "it cannot be rendered yet: " + in.mask.Error(cause).Error()
		return addon.Comparison{Changes: []plan.Change{change}}, nil
	}
	if err != nil {
		return found, err
	}
	again, err := c.render(ctx, in.history)
	if err != nil {
		return found, err
	}
	// What a chart draws at random will be otherwise in the run, and may be a key.
	in.mask.Secrets = slices.Concat(in.mask.Secrets, randomTexts(next.objects, again.objects), c.derivedLines(ctx, in.history, next.objects))
	found.Changes = []plan.Change{in.change(next.chart.Metadata.Version)}
	found.Versions = in.versionChanges(next.chart.Metadata.Version)
	found.Holds = kubeobj.Refs(next.objects)
	if in.needsConsent() {
		found.Warnings = []string{"slipway will upgrade, and never uninstall, what is there already: " + in.Title()}
	}
	if in, err = in.hidingSecretsOf(next.objects); err != nil {
		return found, err
	}
	missing, err := in.missing(ctx, next, view.Namespaces)
	if err != nil {
		return found, err
	}
	// What is missing is compared too, so that the objects which need it are not refused.
	changes, _, err := in.applier().Compare(ctx, view, append(missing, next.objects...))
	found.Changes = append(found.Changes, changes...)
	if err != nil {
		return found, err
	}
	if !in.installed() {
		found.Changes = append(found.Changes, hookChanges(next.hooks, release.HookPreInstall, release.HookPostInstall)...)
	} else {
		found.Changes = append(found.Changes, hookChanges(next.hooks, release.HookPreUpgrade, release.HookPostUpgrade)...)
	}
	leftovers, err := in.leftovers(ctx, append(kubeobj.Refs(next.definitions), found.Holds...))
	for _, live := range leftovers {
		found.Delete(kubeobj.RefOf(live), "")
	}
	return found, err
}

// change is the one to the release itself.
func (in intent) change(version string) plan.Change {
	var before, after map[string]any
	// Both have been encoded from such maps, and masking changes these copies.
	_ = json.Unmarshal(encodedConfig(in.last()), &before)
	_ = json.Unmarshal(in.encoded, &after)
	if in.foreign() {
		hideChanged(before, after)
	}
	change := plan.Change{
		Action: plan.Create, Subject: in.Title(), Detail: "version " + version, Diff: plan.Diff(in.showValues(before), in.showValues(after)),
		Basis: fmt.Sprintf("%s %x", in.description, sha256.Sum256(in.encoded)),
	}
	if in.status() == common.StatusUninstalled {
		change.Diff = plan.Diff("", in.showValues(after))
		return change
	}
	change.Action = plan.Update
	if was := in.last().Chart.Metadata.Version; was != version {
		change.Detail = fmt.Sprintf("version %s to %s", was, version)
	}
	if in.status() != common.StatusDeployed {
		change.Detail += fmt.Sprintf("; revision %d was left %s, and is replaced", in.last().Version, in.status())
	}
	return change
}

// versionChanges is empty unless the release is there, with another version of its chart.
func (in intent) versionChanges(version string) []plan.VersionChange {
	if in.status() == common.StatusUninstalled || in.last().Chart.Metadata.Version == version {
		return nil
	}
	return []plan.VersionChange{{Component: in.Title(), From: in.last().Chart.Metadata.Version, To: version}}
}

func (in intent) showValues(values map[string]any) string {
	if len(values) == 0 {
		return ""
	}
	return in.mask.Values(values)
}

// missing returns what must be made before the release, and is no part of it: its namespace, and the chart's definitions.
func (in intent) missing(ctx context.Context, next *rendering, namespaces []string) (missing []kubeobj.Object, _ error) {
	needed := next.definitions
	if !slices.Contains(namespaces, in.Namespace) && !slices.Contains(kubeobj.Refs(next.objects), kubeobj.Namespace(in.Namespace)) {
		needed = append([]kubeobj.Object{kubeobj.Build("v1", kubeobj.Namespace(in.Namespace), nil)}, needed...)
	}
	for _, object := range needed {
		var live kubeobj.Object
		if in.api != nil {
			var err error
			if live, err = in.api.Get(ctx, kubeobj.RefOf(object)); err != nil {
				return nil, err
			}
		} else if name := object.GetName(); name == "default" || name == "kube-system" {
			continue
		}
		if live == nil || live.GetDeletionTimestamp() != nil {
			missing = append(missing, object)
		}
	}
	return missing, nil
}

func hookChanges(hooks []*release.Hook, events ...release.HookEvent) (changes []plan.Change) {
	for _, event := range events {
		for _, hook := range hooks {
			if slices.Contains(hook.Events, event) {
				changes = append(changes, plan.Change{
					Action: plan.Create, Subject: hook.Kind + " " + hook.Name, Detail: "a " + event.String() + " hook",
				})
			}
		}
	}
	return changes
}
