// Package lifecycle decides whether an edit to the cluster file can be carried out, and in which stages. It does no I/O.
package lifecycle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/model"
	"slipway/internal/pki"
	"slipway/internal/record"
)

// CheckEdits compares the file with the state, and reports every edit that cannot be carried out.
// It takes the nodes from the layout, since only the provider knows what a host is called.
func CheckEdits(spec *model.Spec, inv *model.Inventory, layout *infra.Layout) error {
	if err := CheckShape(spec, inv, layout); err != nil {
		return err
	}
	return errors.Join(
		CheckVersions(spec, inv.State, WantedVersions(spec.Config, inv.State)),
		pki.CheckOwnCAs(spec.Config.PKI, inv.State.Secrets, inv.Now),
	)
}

// CheckShape is CheckEdits for the nodes and the fixed settings. It leaves out the CAs, which a rotation may change.
func CheckShape(spec *model.Spec, inv *model.Inventory, layout *infra.Layout) error {
	st := inv.State
	var newRoles []string
	problems := fixedSettingProblems(spec, st)
	for _, n := range layout.Nodes {
		recorded, known := st.Nodes[n.Name]
		switch roles := record.RolesOf(n); {
		case !known && layout.Machines[n.Name].Status == infra.Unusable:
			// Its own trouble is the thing to report.
		case known && !slices.Equal(recorded.Roles, roles):
			problem := fmt.Errorf("the roles of %s cannot change from %v to %v, except by slipway replace", n.Name, recorded.Roles, roles)
			problems = append(problems, problem)
			newRoles = append(newRoles, n.Name)
		case recorded.HalfRemoved:
			return fail.Refused.Errorf("%s is half removed, and cannot come back as it is", n.Name).
				Then("run slipway replace %s, or take it out of the file", n.Name)
		case !known && n.Has(config.Etcd) && len(st.Nodes) > 0 && !st.HoldsData():
			problems = append(problems, fmt.Errorf("etcd cannot gain %s before it has first started", n.Name))
		}
	}
	problems = append(problems, removalProblems(inv, layout)...)
	for _, name := range slices.Sorted(maps.Keys(inv.Provided.Machines)) {
		if inv.IsSelfJoined(name) {
			problems = append(problems, fmt.Errorf("%s is already the name of a worker that joined by itself", name))
		}
	}
	if len(newRoles) > 0 && len(newRoles) == len(problems) {
		return fail.Refused.Errorf("%w", errors.Join(problems...)).Then("%s", newRolesAdvice(st, newRoles))
	}
	return refuseEdits(problems)
}

// newRolesAdvice says how to give the nodes other roles. One replacement cannot take every etcd member.
func newRolesAdvice(st *record.State, names []string) string {
	members := st.With(config.Etcd)
	staysAsItIs := func(member string) bool { return !slices.Contains(names, member) }
	if len(members) < 2 || slices.ContainsFunc(members, staysAsItIs) {
		return "undo the edit, or run slipway replace " + strings.Join(names, " ")
	}
	return "undo the edit; one etcd member must keep its roles, in a pool of its own, while slipway replace changes the others"
}

// removalProblems returns a problem for each recorded node that the layout lacks, and that cannot be removed.
func removalProblems(inv *model.Inventory, layout *infra.Layout) (problems []error) {
	st := inv.State
	if hasUnidentifiedHost(st, layout) {
		return nil
	}
	for _, name := range slices.DeleteFunc(st.NodeNames(), layout.Has) {
		switch n := st.Nodes[name]; {
		case inv.IsSelfJoined(name):
			const text = "%s joined pool %s by itself, so the file needs that pool of workers until the machine and its Node are deleted"
			problems = append(problems, fmt.Errorf(text, name, n.Joined.Pool))
		case n.Has(config.Etcd) && !st.HoldsData():
			problems = append(problems, fmt.Errorf("etcd cannot lose %s before it has first started", name))
		}
	}
	return problems
}

// hasUnidentifiedHost reports whether the file has a host that cannot be used, and so may be any of the recorded nodes.
func hasUnidentifiedHost(st *record.State, layout *infra.Layout) bool {
	return slices.ContainsFunc(layout.Nodes, func(n config.Node) bool {
		return !st.HasNode(n.Name) && layout.Machines[n.Name].Status == infra.Unusable
	})
}

// CheckFixedSettings refuses a change to a setting that a running cluster must keep.
func CheckFixedSettings(spec *model.Spec, st *record.State) error {
	return refuseEdits(fixedSettingProblems(spec, st))
}

func fixedSettingProblems(spec *model.Spec, st *record.State) (problems []error) {
	wanted := spec.FixedSettings()
	for _, key := range slices.Sorted(maps.Keys(st.Fixed)) {
		if wanted[key] != st.Fixed[key] {
			problems = append(problems, fmt.Errorf("%s cannot change from %s to %s", key, st.Fixed[key], wanted[key]))
		}
	}
	return problems
}

func refuseEdits(problems []error) error {
	if len(problems) == 0 {
		return nil
	}
	return fail.Refused.Errorf("%w", errors.Join(problems...)).
		Then("undo the edit; the only other way is a new cluster, which has none of this one's data")
}

// RequireNoPendingChanges guards the commands that change only keys. It refuses while the file has nodes or versions
// that are not applied, or an upgrade is unfinished.
func RequireNoPendingChanges(inv *model.Inventory, versions artifact.Versions) error {
	if pending := pendingChanges(inv, versions); len(pending) > 0 {
		return fail.Refused.Errorf("the file has changes that are not applied: %s", strings.Join(pending, ", ")).
			Then("run slipway apply, or undo the edit")
	}
	if err := RequireMoved(inv, inv.Moved()); err != nil && !inv.State.Secrets.ExpiredCA(inv.Now) {
		return err
	}
	// Under an expired CA, apply could not finish the upgrade, so the keys must be allowed to change first.
	if inv.State.Upgrading() && !inv.State.Secrets.ExpiredCA(inv.Now) {
		return fail.Refused.Errorf("an upgrade is unfinished").Then("run slipway apply, which also renews any certificate that is due")
	}
	return nil
}

func pendingChanges(inv *model.Inventory, versions artifact.Versions) (pending []string) {
	st, layout := inv.State, inv.Provided
	if hasUnidentifiedHost(st, layout) {
		// Its own trouble is the thing to report.
		return nil
	}
	for _, n := range layout.Nodes {
		if !st.HasNode(n.Name) || n.Has(config.Etcd) && !st.Nodes[n.Name].HoldsData {
			pending = append(pending, "adding "+n.Name)
		}
		if machine := layout.Machines[n.Name]; machine.Outdated != "" && machine.Status != infra.Running {
			pending = append(pending, "replacing "+n.Name)
		}
	}
	for _, name := range Removed(st, layout) {
		pending = append(pending, "removing "+name)
	}
	if versions != st.Versions {
		pending = append(pending, "other versions")
	}
	return pending
}

// CheckNotRestoring stops every change but the restore itself, since etcd's members may hold different data or none.
func CheckNotRestoring(cluster string, st *record.State) error {
	if !st.Restoring {
		return nil
	}
	return fail.Refused.Errorf("a restore of %s has begun and not finished", cluster).
		Then("run slipway restore again, with the same file or another")
}
