package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/backup"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/pki"
)

// vouchFor refuses a file that is not of this cluster, or whose Secrets could not be read after a restore.
// It returns the record in the file, which is nil for a bare snapshot.
func (c *Cluster) vouchFor(file *backup.File) (*record, error) {
	if file.Header == nil {
		return nil, c.vouchForSnapshot(file)
	}
	saved, err := recordIn(file)
	if err != nil {
		return nil, err
	}
	r, m := c.ledger.read(), file.Header.Manifest
	switch {
	case c.exists && saved.UID != r.UID:
		return nil, fail.Refused.Errorf("%s is a backup of another cluster: %s with UID %s, not %s with UID %s", file.Path, m.Cluster, saved.UID, c.Name(), r.UID).
			Then("check -f and --workspace; to put the backup in this cluster's place, destroy it first, since restore makes the machines itself")
	case !c.exists && m.Cluster != c.Name():
		// Under another name it could run beside the original, and destroying either would take both, by their UID.
		return nil, fail.Refused.Errorf("%s is a backup of cluster %q, not %q", file.Path, m.Cluster, c.Name()).
			Then("check -f and --workspace; `slipway backup show %s --cluster-file` prints the cluster's own file", file.Path)
	}
	contents, err := file.Contents()
	if err != nil {
		return nil, err
	}
	return saved, refuseUnreadableSecrets(file, contents, restoredSecrets(r, saved))
}

func (c *Cluster) vouchForSnapshot(file *backup.File) error {
	r := c.ledger.read()
	if r.Secrets == nil {
		return fail.Refused.Errorf("%s is a bare etcd snapshot, without keys, and %s has none", file.Path, c.StateLocation()).
			Then("run slipway recover first, or restore a file that slipway backup wrote")
	}
	contents, err := file.Contents()
	if err != nil {
		return err
	}
	if !c.isOwnSnapshot(contents) {
		return fail.Refused.Errorf("%s is a snapshot of another cluster: nothing in it is %s's alone", file.Path, c.Name()).
			Then("check -f and --workspace; slipway restores a cluster's own data only")
	}
	return refuseUnreadableSecrets(file, contents, restoredSecrets(r, nil))
}

// restoredSecrets returns the state's secrets, or without a state the backup's, with every encryption key that either has held.
// saved is nil for a bare snapshot.
func restoredSecrets(r, saved *record) *pki.Secrets {
	if saved == nil {
		return r.Secrets.Restoring()
	}
	return cmp.Or(r.Secrets, saved.Secrets).Restoring(saved.Secrets.Restoring())
}

// restoredVersions are those that wrote the data, or the file's later or earlier patches of them.
func (c *Cluster) restoredVersions(ctx context.Context, saved *record) (artifact.Versions, error) {
	recorded := c.ledger.read().Versions
	written := cmp.Or(saved, c.ledger.read()).dataVersions()
	wanted := c.versionsOver(&record{Versions: c.keepingSecurityUpgrades(written)})
	var problems []error
	for _, v := range []struct{ key, written, wanted string }{
		{"kubernetes.version", written.Kubernetes, wanted.Kubernetes}, {"kubernetes.components.etcd", written.Etcd, wanted.Etcd},
	} {
		if artifact.Minor(v.written) != artifact.Minor(v.wanted) {
			problems = append(problems, fmt.Errorf("%s is %s, but the data is from %s", v.key, v.wanted, v.written))
		}
	}
	if len(problems) > 0 {
		return wanted, fail.Refused.Errorf("%w", errors.Join(problems...)).Then("put the data's version in the file, restore, and upgrade afterwards")
	}
	if wanted == recorded {
		return wanted, nil
	}
	return c.source.Resolve(ctx, wanted)
}

// refuseMisfit reports where the file does not go with the data.
func (c *Cluster) refuseMisfit(layout *infra.Layout, inPlace bool) error {
	r, wanted := c.ledger.read(), fixedSettings(c.config)
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(r.Fixed)) {
		if wanted[key] != r.Fixed[key] {
			problems = append(problems, fmt.Errorf("%s is %s, but the data goes with %s", key, wanted[key], r.Fixed[key]))
		}
	}
	for _, n := range layout.Nodes {
		if recorded, known := r.Nodes[n.Name]; known && inPlace && !slices.Equal(recorded.Roles, sortedRoles(n)) {
			problems = append(problems, fmt.Errorf("the roles of %s cannot change from %v to %v", n.Name, recorded.Roles, sortedRoles(n)))
		}
		if outdated := layout.Machines[n.Name].Outdated; outdated != "" {
			problems = append(problems, fmt.Errorf("a restore does not replace %s (%s)", n.Name, outdated))
		}
	}
	if len(problems) > 0 {
		return fail.Refused.Errorf("%w", errors.Join(problems...)).Then("undo the edit, and restore again")
	}
	return pki.CheckOwnCAs(c.config.PKI, r.Secrets, c.options.Now())
}
