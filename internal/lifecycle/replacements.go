package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/model"
)

// Replacements finds the nodes whose machines are outdated. It refuses if the cluster could not outlast their replacement.
func Replacements(inv *model.Inventory) (found model.Replacements, _ error) {
	st, layout := inv.State, inv.Provided
	for _, n := range layout.Nodes {
		machine := layout.Machines[n.Name]
		if machine.Outdated == "" {
			continue
		}
		for _, role := range []config.Role{config.Etcd, config.ControlPlane} {
			// One of two is the only one on record while the other is made anew, which the plan does first.
			isPeer := func(other config.Node) bool { return other.Name != n.Name && other.Has(role) }
			relieved := machine.Status == infra.Running && slices.ContainsFunc(layout.Nodes, isPeer)
			if slices.Equal(st.With(role), []string{n.Name}) && !relieved {
				const text = "%s would have to be replaced (%s), and it is the only %s node"
				return found, fail.Refused.Errorf(text, n.Name, machine.Outdated, role).
					Then("undo the edit and add two more first, or use slipway backup, destroy and restore; " +
						"a type that you change in the cloud's console needs no replacement")
			}
		}
		if machine.Status != infra.Running || st.Nodes[n.Name].HalfRemoved {
			found.Dead = append(found.Dead, n.Name)
		} else {
			found.Live = append(found.Live, n.Name)
		}
	}
	return found, checkControlPlaneRemains(layout, found.Dead)
}

// checkControlPlaneRemains stops a plan that would delete every control plane before it had made another.
func checkControlPlaneRemains(layout *infra.Layout, dead []string) error {
	var reasons []string
	for _, n := range layout.Nodes {
		if !n.Has(config.ControlPlane) {
			continue
		}
		if !slices.Contains(dead, n.Name) {
			return nil
		}
		reasons = append(reasons, fmt.Sprintf("%s (%s)", n.Name, layout.Machines[n.Name].Outdated))
	}
	return fail.Refused.Errorf("no control plane is in service, and each would have to be replaced: %s", strings.Join(reasons, ", ")).
		Then("make the file say what the machines are and apply, which brings them back; then edit it and apply again")
}

// Remade describes a provider's machine as it is once the old one has been deleted.
func Remade(old infra.Machine) infra.Machine {
	remade := old
	remade.Status = infra.Absent
	remade.Trouble = nil
	remade.Outdated = ""
	remade.Facts = nil
	remade.Expected.Arch = cmp.Or(old.Successor.Arch, old.Expected.Arch)
	return remade
}

// ArtifactsForRemaking lists what the named machines of a provider need once they have been made anew.
func ArtifactsForRemaking(spec *model.Spec, inv *model.Inventory, versions artifact.Versions, names []string) ([]artifact.Ref, error) {
	layout := inv.Provided.Clone()
	for _, name := range names {
		layout.Machines[name] = Remade(layout.Machines[name])
	}
	draft := model.NewDraft(spec, inv, model.Stage{Layout: layout, Versions: versions})
	var refs []artifact.Ref
	for _, name := range names {
		services, _, err := draft.Render(model.NodeIn(&draft.Cluster, name))
		if err != nil {
			return nil, err
		}
		refs = append(refs, model.ArtifactsFor(services)...)
	}
	return refs, nil
}
