package supply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/fail"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/record"
)

// SecurityUpgrades is the outcome of moving the components that are below their floor, or whose series has ended.
type SecurityUpgrades struct {
	Versions artifact.Versions
	// Obstacles says, by component, why a fix that exists is not among the versions.
	Obstacles map[string]string
}

// WithSecurityUpgrades moves each component at risk that the file does not pin to a safer release, if the source has
// that release of each needed artifact. It never fails: what cannot move stays, and Warnings reports it.
func (s *Supply) WithSecurityUpgrades(ctx context.Context, versions artifact.Versions, needed []artifact.Ref) SecurityUpgrades {
	result := SecurityUpgrades{Versions: versions, Obstacles: map[string]string{}}
	for _, risk := range versions.Risks(s.Now()) {
		fix := s.fixFor(risk, versions)
		if fix == "" {
			continue
		}
		if err := s.checkUpgrade(ctx, needed, versions.With(risk.Component, fix)); err != nil {
			result.Obstacles[risk.Component] = fmt.Sprintf("the upgrade to %s waits until it can be fetched: %s", fix, fail.Headline(err))
			continue
		}
		result.Versions = result.Versions.With(risk.Component, fix)
	}
	return result
}

// PlanSecurityUpgrades is WithSecurityUpgrades for a plan. A cluster that is down is repaired first,
// since an upgrade begins with a backup, which it could not give.
func (s *Supply) PlanSecurityUpgrades(ctx context.Context, inv *model.Inventory, versions artifact.Versions) SecurityUpgrades {
	st := inv.State
	if inv.New && st.Versions != (artifact.Versions{}) {
		// This is a twin, which starts on exactly what the real cluster runs.
		return SecurityUpgrades{Versions: versions}
	}
	result := s.WithSecurityUpgrades(ctx, versions, st.SentArtifacts(versions))
	beginsUpgrade := st.HoldsData() && !st.Upgrading() && versions == st.Versions && result.Versions != versions
	apiAnswers := inv.APINodes != nil && !st.CertsExpired(inv.Now)
	if !beginsUpgrade || apiAnswers {
		return result
	}
	for _, risk := range versions.Risks(s.Now()) {
		if result.Versions.Of(risk.Component) != risk.Version {
			result.Obstacles[risk.Component] = "the first plan after the API answers again will upgrade it"
		}
	}
	result.Versions = versions
	return result
}

// HasSecurityUpgrades reports whether a plan would upgrade any of the versions with no edit to the file. It contacts nothing.
func (s *Supply) HasSecurityUpgrades(versions artifact.Versions) bool {
	return slices.ContainsFunc(versions.Risks(s.Now()), func(risk artifact.Risk) bool { return s.fixFor(risk, versions) != "" })
}

// KeepingSecurityUpgrades returns a backup's versions with the fixes that the cluster has had since, so that a restore undoes none.
func (s *Supply) KeepingSecurityUpgrades(restored, recorded artifact.Versions) artifact.Versions {
	for _, risk := range restored.Risks(s.Now()) {
		fix := risk.Fix([]string{recorded.Of(risk.Component)}, s.Now())
		if fix != "" && !s.pinned(risk) {
			restored = restored.With(risk.Component, fix)
		}
	}
	return restored
}

func (s *Supply) pinned(risk artifact.Risk) bool {
	return lifecycle.PinnedVersions(s.Config).Of(risk.Component) != ""
}

// fixFor returns the release that a plan would move the component to, or "".
func (s *Supply) fixFor(risk artifact.Risk, versions artifact.Versions) string {
	if s.pinned(risk) {
		return ""
	}
	return risk.Fix(artifact.Candidates(s.Source, s.Edition, versions, risk.Component), s.Now())
}

// checkUpgrade asks the source for each needed artifact that has another version in upgraded.
// A mirror may carry only what the cluster was made with, and that must not stop an apply.
func (s *Supply) checkUpgrade(ctx context.Context, needed []artifact.Ref, upgraded artifact.Versions) error {
	for _, ref := range needed {
		next := upgraded.Ref(ref.Name, ref.Arch)
		if next == ref {
			continue
		}
		if err := s.Source.Check(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

// Warnings reports each of the versions that is at risk, with what to do about it.
func (s *Supply) Warnings(st *record.State, upgrades SecurityUpgrades) []model.VersionWarning {
	var warnings []model.VersionWarning
	for _, risk := range upgrades.Versions.Risks(s.Now()) {
		remedy, obstructed := upgrades.Obstacles[risk.Component]
		if !obstructed {
			remedy = s.remedyFor(risk, st, upgrades.Versions)
		}
		warnings = append(warnings, model.VersionWarning{Component: risk.Component, Text: risk.String() + "; " + remedy})
	}
	return warnings
}

func (s *Supply) remedyFor(risk artifact.Risk, st *record.State, versions artifact.Versions) string {
	key := "kubernetes.components." + risk.Component
	if risk.Component == "kubernetes" {
		key = "kubernetes.version"
	}
	if risk.Component == "kubernetes" && risk.Ended != "" {
		return kubernetesRemedy(st, versions.Kubernetes)
	}
	if fix := s.fixFor(risk, versions); fix != "" {
		return "slipway apply upgrades it to " + fix
	}
	published := risk.Fix(artifact.Published(s.Edition, versions, risk.Component), s.Now())
	switch {
	case published == "":
		return "this slipway knows no safer release, so get a newer slipway, or set " + key
	case s.pinned(risk):
		return fmt.Sprintf("the file pins it, so set %s to %s, or take that key out", key, published)
	}
	return fmt.Sprintf("the bundle has nothing safer, so add %s to it with `%s`", published, artifact.BundleCommand(s.Bundle))
}

func kubernetesRemedy(st *record.State, version string) string {
	route := artifact.MinorsAfter(version, artifact.Defaults(artifact.Versions{}).Kubernetes)
	switch {
	case len(route) == 0:
		return "this slipway knows no later minor, so get a newer slipway"
	case !st.HoldsData():
		return "set kubernetes.version to " + route[len(route)-1]
	}
	return "set kubernetes.version to " + strings.Join(route, ", then ") + ", and apply each"
}
