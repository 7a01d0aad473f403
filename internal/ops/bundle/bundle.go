// Package bundle does slipway bundle, which gathers all that one cluster needs offline. Package artifact has the format.
package bundle

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/addon/catalog"
	"slipway/internal/artifact"
	"slipway/internal/distro"
	"slipway/internal/fail"
	"slipway/internal/ops"
)

// Write puts the bundle in the folder, and returns the versions that it is for.
func Write(ctx context.Context, env *ops.Env, dir string, arches []string, progress func(artifact.Ref)) (artifact.Versions, error) {
	w := writer{env: env, dir: dir, arches: arches, progress: progress}
	if env.Attached != nil {
		if env.Config.Addons == nil && env.Config.GitOps == nil {
			return artifact.Versions{}, fail.Invalid.Errorf("the file has no add-ons, so there is nothing to bundle").Then("add some first")
		}
		return artifact.Versions{}, w.addons(ctx, "")
	}
	asked, err := env.Supply.Resolve(ctx, env.Store.Read())
	if err != nil {
		return asked, err
	}
	versions := w.withSecurityUpgrades(ctx, asked)
	if err := w.addons(ctx, versions.Kubernetes); err != nil {
		return versions, err
	}
	sets, err := w.versionSets(ctx, asked, versions)
	if err != nil {
		return versions, err
	}
	for _, set := range sets {
		if err := artifact.WriteBundle(ctx, dir, env.Supply.Source, set, arches, progress, w.distroArtifacts(set)...); err != nil {
			return versions, err
		}
	}
	return versions, env.Provider.AddToBundle(ctx, dir)
}

type writer struct {
	env      *ops.Env
	dir      string
	arches   []string
	progress func(artifact.Ref)
}

func (w writer) withSecurityUpgrades(ctx context.Context, asked artifact.Versions) artifact.Versions {
	needed := w.env.Store.Read().SentArtifacts(asked)
	for _, arch := range w.arches {
		needed = append(needed, asked.All(arch)...)
	}
	upgrades := w.env.Supply.WithSecurityUpgrades(ctx, asked, needed)
	for _, component := range slices.Sorted(maps.Keys(upgrades.Obstacles)) {
		w.env.Log.Warn(component + ": " + upgrades.Obstacles[component])
	}
	return upgrades.Versions
}

// versionSets lists all that the cluster runs on its way to the goal, which comes last.
func (w writer) versionSets(ctx context.Context, asked, goal artifact.Versions) ([]artifact.Versions, error) {
	st := w.env.Store.Read()
	var sets []artifact.Versions
	waypoint, err := w.env.Supply.Waypoint(ctx, st, goal)
	if err != nil {
		return nil, err
	}
	if waypoint != nil {
		sets = append(sets, *waypoint)
	}
	// replace and restore need what the cluster runs until it has had its security upgrades.
	if asked != goal && asked == st.Versions {
		sets = append(sets, asked)
	}
	return append(sets, goal), nil
}

// distroArtifacts names what the distribution needs in a bundle.
func (w writer) distroArtifacts(versions artifact.Versions) []string {
	spec := w.env.Spec
	described := &distro.Cluster{Config: spec.Config, Versions: versions, Ingress: spec.Ingress(w.env.Store.Read(), versions, nil)}
	names := spec.Distro.Artifacts(described)
	if !w.env.Store.Exists() && spec.Config.Kubernetes.Ingress == "" {
		// The bundle may be for a cluster whose state is elsewhere, and which keeps another ingress controller.
		described.Ingress = ""
		names = append(names, spec.Distro.Artifacts(described)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// addons adds the charts and manifests, and their images unless slipway has no node to send them to.
func (w writer) addons(ctx context.Context, kubernetes string) error {
	var images []artifact.Ref
	for _, a := range w.env.Addons.Recorded(kubernetes) {
		objects, err := a.Preview(ctx)
		if err != nil {
			return err
		}
		for _, image := range a.ImagesIn(objects) {
			for _, arch := range w.arches {
				ref, err := artifact.AddonImage(catalog.ImageOwner(w.env.Config, a.Name), image, arch)
				if err != nil {
					return err
				}
				images = append(images, ref)
			}
		}
	}
	if w.env.Attached != nil {
		images = nil
	}
	return w.env.Supply.Charts.AddTo(ctx, w.dir, images, w.progress)
}
