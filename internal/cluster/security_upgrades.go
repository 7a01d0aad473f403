package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/distro"
)

// securityUpgrades is the outcome of moving the components that are below their floor, or whose series has ended.
type securityUpgrades struct {
	versions artifact.Versions
	// obstacles says, by component, why a fix that exists is not among the versions.
	obstacles map[string]string
}

// withSecurityUpgrades moves each component at risk that the file does not pin to a safer release, if the source has
// that release of each needed artifact. It never fails: what cannot move stays, and securityWarnings reports it.
func (c *Cluster) withSecurityUpgrades(ctx context.Context, versions artifact.Versions, needed []artifact.Ref) securityUpgrades {
	result := securityUpgrades{versions, map[string]string{}}
	for _, risk := range versions.Risks(c.options.Now()) {
		fix := c.fixFor(risk, versions)
		if fix == "" {
			continue
		}
		if err := c.checkUpgrade(ctx, needed, versions.With(risk.Component, fix)); err != nil {
			result.obstacles[risk.Component] = fmt.Sprintf("the upgrade to %s waits until it can be fetched: %s", fix, headline(err))
			continue
		}
		result.versions = result.versions.With(risk.Component, fix)
	}
	return result
}

// planSecurityUpgrades is withSecurityUpgrades for a plan. A cluster that is down is repaired first,
// since an upgrade begins with a backup, which it could not give.
func (c *Cluster) planSecurityUpgrades(ctx context.Context, versions artifact.Versions) securityUpgrades {
	// A twin starts on exactly what the real cluster runs.
	if !c.exists && c.options.Versions != (artifact.Versions{}) {
		return securityUpgrades{versions: versions}
	}
	r := c.ledger.read()
	result := c.withSecurityUpgrades(ctx, versions, r.sentArtifacts(versions))
	startsUpgrade := r.holdsData() && !r.upgrading() && versions == r.Versions && result.versions != versions
	if !startsUpgrade || c.apiAnswers(ctx) {
		return result
	}
	for _, risk := range versions.Risks(c.options.Now()) {
		if result.versions.Of(risk.Component) != risk.Version {
			result.obstacles[risk.Component] = "the first plan after the API answers again will upgrade it"
		}
	}
	result.versions = versions
	return result
}

func (c *Cluster) apiAnswers(ctx context.Context) bool {
	if c.expired() {
		return false
	}
	_, err := c.listNodes(ctx)
	return err == nil
}

// HasSecurityUpgrades reports whether a plan would upgrade any of the versions with no edit to the file. It contacts nothing.
func (c *Cluster) HasSecurityUpgrades(versions artifact.Versions) bool {
	return slices.ContainsFunc(versions.Risks(c.options.Now()), func(risk artifact.Risk) bool { return c.fixFor(risk, versions) != "" })
}

// fixFor returns the release that a plan would move the component to, or "".
func (c *Cluster) fixFor(risk artifact.Risk, versions artifact.Versions) string {
	if c.pinnedVersions().Of(risk.Component) != "" {
		return ""
	}
	return risk.Fix(artifact.Candidates(c.source, c.traits.Edition, versions, risk.Component), c.options.Now())
}

// checkUpgrade asks the source for each needed artifact that has another version in upgraded.
// A mirror may carry only what the cluster was made with, and that must not stop an apply.
func (c *Cluster) checkUpgrade(ctx context.Context, needed []artifact.Ref, upgraded artifact.Versions) error {
	for _, ref := range needed {
		next := upgraded.Ref(ref.Name, ref.Arch)
		if next == ref {
			continue
		}
		if err := c.source.Check(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

// sentArtifacts lists those of the versions that the cluster's nodes have been sent.
func (r *record) sentArtifacts(versions artifact.Versions) []artifact.Ref {
	var sent []artifact.Ref
	for _, key := range slices.Sorted(maps.Keys(r.Digests)) {
		name, _, _ := strings.Cut(key, " ")
		arch := key[strings.LastIndex(key, " ")+1:]
		ref := versions.Ref(name, arch)
		if ref.String() == key {
			sent = append(sent, ref)
		}
	}
	return sent
}

// securityWarnings reports each version that is at risk, and any public address between nodes, with what to do about it.
func (c *Cluster) securityWarnings(d *draft, u securityUpgrades) []string {
	var warnings []string
	for _, risk := range u.versions.Risks(c.options.Now()) {
		if risk.Component == "haproxy" && d.Endpoint != distro.NodeBalancer {
			continue
		}
		remedy, obstructed := u.obstacles[risk.Component]
		if !obstructed {
			remedy = c.remedyFor(risk, u.versions)
		}
		warnings = append(warnings, risk.String()+"; "+remedy)
	}
	return append(warnings, publicAddressWarnings(&d.Cluster)...)
}

func (c *Cluster) remedyFor(risk artifact.Risk, versions artifact.Versions) string {
	key := "kubernetes.components." + risk.Component
	if risk.Component == "kubernetes" {
		key = "kubernetes.version"
	}
	if risk.Component == "kubernetes" && risk.Ended != "" {
		return c.kubernetesRemedy(versions.Kubernetes)
	}
	if fix := c.fixFor(risk, versions); fix != "" {
		return "slipway apply upgrades it to " + fix
	}
	published := risk.Fix(artifact.Published(c.traits.Edition, versions, risk.Component), c.options.Now())
	switch {
	case published == "":
		return "this slipway knows no safer release, so get a newer slipway, or set " + key
	case c.pinnedVersions().Of(risk.Component) != "":
		return fmt.Sprintf("the file pins it, so set %s to %s, or take that key out", key, published)
	}
	return fmt.Sprintf("the bundle has nothing safer, so add %s to it with slipway bundle", published)
}

func (c *Cluster) kubernetesRemedy(version string) string {
	route := artifact.MinorsAfter(version, artifact.Defaults(artifact.Versions{}).Kubernetes)
	switch {
	case len(route) == 0:
		return "this slipway knows no later minor, so get a newer slipway"
	case !c.ledger.read().holdsData():
		return "set kubernetes.version to " + route[len(route)-1]
	}
	return "set kubernetes.version to " + strings.Join(route, ", then ") + ", and apply each"
}

// keepingSecurityUpgrades returns a backup's versions with the fixes that the cluster has had since, so that a restore undoes none.
func (c *Cluster) keepingSecurityUpgrades(restored artifact.Versions) artifact.Versions {
	recorded, now := c.ledger.read().Versions, c.options.Now()
	for _, risk := range restored.Risks(now) {
		fix := risk.Fix([]string{recorded.Of(risk.Component)}, now)
		if fix != "" && c.pinnedVersions().Of(risk.Component) == "" {
			restored = restored.With(risk.Component, fix)
		}
	}
	return restored
}
