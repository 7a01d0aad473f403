package cluster

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/distro"
	"slipway/internal/fail"
)

// WriteBundle puts all that this cluster needs offline into the folder, and returns the versions.
func (c *Cluster) WriteBundle(ctx context.Context, dir string, arches []string, progress func(artifact.Ref)) (artifact.Versions, error) {
	if c.Attached() {
		if c.config.Addons == nil && c.config.GitOps == nil {
			return artifact.Versions{}, fail.Invalid.Errorf("the file has no add-ons, so there is nothing to bundle").Then("add some first")
		}
		return artifact.Versions{}, c.bundleAddons(ctx, dir, "", arches, progress)
	}
	asked, err := c.resolveVersions(ctx)
	if err != nil {
		return asked, err
	}
	needed := c.ledger.read().sentArtifacts(asked)
	for _, arch := range arches {
		needed = append(needed, asked.All(arch)...)
	}
	upgrades := c.withSecurityUpgrades(ctx, asked, needed)
	for _, component := range slices.Sorted(maps.Keys(upgrades.obstacles)) {
		c.options.Log.Warn(component + ": " + upgrades.obstacles[component])
	}
	versions := upgrades.versions
	if err := c.bundleAddons(ctx, dir, versions.Kubernetes, arches, progress); err != nil {
		return versions, err
	}
	write := func(versions artifact.Versions) error {
		return artifact.WriteBundle(ctx, dir, c.source, versions, arches, progress, c.distroArtifacts(versions)...)
	}
	if required := artifact.EtcdWaypoint(c.ledger.read().progress().Settled.Etcd, versions.Etcd); required != "" {
		between, err := c.waypoint(ctx, versions, required)
		if err == nil {
			err = write(between)
		}
		if err != nil {
			return versions, err
		}
	}
	// replace and restore need what the cluster runs until it has had its security upgrades.
	if asked != versions && asked == c.ledger.read().Versions {
		if err := write(asked); err != nil {
			return versions, err
		}
	}
	if err := write(versions); err != nil {
		return versions, err
	}
	if c.provider != nil {
		return versions, c.provider.AddToBundle(ctx, dir)
	}
	return versions, nil
}

// distroArtifacts names what the distribution needs in a bundle.
func (c *Cluster) distroArtifacts(versions artifact.Versions) []string {
	described := &distro.Cluster{Config: c.config, Versions: versions, Ingress: c.ingress(c.ledger.read(), versions)}
	names := c.distro.Artifacts(described)
	if !c.exists && c.config.Kubernetes.Ingress == "" {
		// The bundle may be for a cluster whose state is elsewhere, and which keeps another ingress controller.
		described.Ingress = ""
		names = append(names, c.distro.Artifacts(described)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// bundleAddons leaves out the images where slipway has no node to send them to.
func (c *Cluster) bundleAddons(ctx context.Context, dir, kubernetes string, arches []string, progress func(artifact.Ref)) error {
	var images []artifact.Ref
	for _, a := range c.recordedAddons(kubernetes) {
		objects, err := a.Preview(ctx)
		if err != nil {
			return err
		}
		for _, image := range a.ImagesIn(objects) {
			for _, arch := range arches {
				ref, err := artifact.AddonImage(c.imageOwner(a.Name), image, arch)
				if images = append(images, ref); err != nil {
					return err
				}
			}
		}
	}
	if c.Attached() {
		images = nil
	}
	return c.shelf.AddTo(ctx, dir, images, progress)
}

// Bundle is the folder from which the cluster takes artifacts, or "".
func (c *Cluster) Bundle() string { return c.options.Bundle }
