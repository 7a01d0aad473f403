package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"slipway/internal/artifact"
	"slipway/internal/backup"
	"slipway/internal/backupfile"
	"slipway/internal/backupstore"
	"slipway/internal/fail"
	"slipway/internal/infra"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/ops"
	"slipway/internal/pki"
	"slipway/internal/record"
)

// open refuses a file that is not of this cluster, or whose Secrets could not be read after a restore.
// It also returns the state in the file, which is nil for a bare snapshot.
// ifSameName is the advice for a backup of an earlier cluster of the same name.
func open(ctx context.Context, env *ops.Env, from backupstore.Source, ifSameName string) (*backupfile.File, *record.State, error) {
	owner := backupstore.Owner{Cluster: env.Config.Name}
	if env.Store.Exists() {
		owner.UID = env.Store.Read().UID
	}
	backups := backup.StoreOf(env.Config, env.Store)
	backups.Now = env.Now
	file, err := backups.Open(ctx, from, owner)
	if err != nil {
		return nil, nil, err
	}
	if file.Header == nil {
		return file, nil, checkSnapshot(env, file)
	}
	saved, err := backup.StateIn(file)
	if err != nil {
		return nil, nil, err
	}
	return file, saved, checkBackup(env, file, saved, ifSameName)
}

func checkBackup(env *ops.Env, file *backupfile.File, saved *record.State, ifSameName string) error {
	st, name, manifest := env.Store.Read(), env.Config.Name, file.Header.Manifest
	switch {
	case manifest.Cluster != name:
		// Under another name it could run beside the original, and destroying either would take both, by their UID.
		return fail.Refused.Errorf("%s is a backup of another cluster: %q, not %q", file.Path, manifest.Cluster, name).
			Then("check -f and --workspace; if that cluster is meant, %s", howToNameItsCluster(file))
	case env.Store.Exists() && saved.UID != st.UID:
		const text = "%s is a backup of another cluster of the same name: its UID is %s, not %s"
		return fail.Refused.Errorf(text, file.Path, saved.UID, st.UID).Then("check -f and --workspace; %s", ifSameName)
	}
	contents, err := file.Contents()
	if err != nil {
		return err
	}
	return backup.CheckKeys(file, contents, restoredSecrets(st, saved))
}

// howToNameItsCluster gives the commands with which a user gets to the cluster that a backup is of.
func howToNameItsCluster(file *backupfile.File) string {
	cluster := file.Header.Manifest.Cluster
	// The file in the backup has the name without its workspace.
	var held struct{ Name string }
	_ = yaml.Unmarshal(file.Header.ClusterFile, &held)
	workspace := strings.TrimPrefix(strings.TrimPrefix(cluster, held.Name), "-")
	location, saveAs := fail.Quote(backupstore.LocationOf(file)), fail.Quote(cluster+".from-backup.yaml")
	return fmt.Sprintf("run `slipway backup show %s --cluster-file >%s`, and this command again with `-f %[2]s --workspace=%s`",
		location, saveAs, workspace)
}

func checkSnapshot(env *ops.Env, file *backupfile.File) error {
	st := env.Store.Read()
	if st.Secrets == nil {
		return fail.Refused.Errorf("%s is a bare etcd snapshot, without keys, and %s has none", file.Path, env.Store.Location()).
			Then("run slipway recover first, or restore a file that slipway backup wrote")
	}
	contents, err := file.Contents()
	if err != nil {
		return err
	}
	if !backup.IsOwnSnapshot(env.Config, st, contents) {
		return fail.Refused.Errorf("%s is a snapshot of another cluster: nothing in it is %s's alone", file.Path, env.Config.Name).
			Then("check -f and --workspace; slipway restores a cluster's own data only")
	}
	return backup.CheckKeys(file, contents, restoredSecrets(st, nil))
}

// sourceWarnings says what the file may lack.
func sourceWarnings(file *backupfile.File) []string {
	switch {
	case file.IsDataFile:
		return []string{file.Path + " is a member's data file. Its database is whole, but it has no checksum to show damage within a value, " +
			"and it may lack writes that other members had"}
	case file.Header != nil && file.Header.Manifest.Survivor != "":
		return []string{file.Path + " " + backup.DescribeSurvivor(file.Header.Manifest.Survivor)}
	}
	return nil
}

// restoredVersions returns the versions that wrote the data, or other patch releases of them that the file names.
func restoredVersions(ctx context.Context, env *ops.Env, saved *record.State) (artifact.Versions, error) {
	st := env.Store.Read()
	written := cmp.Or(saved, st).DataVersions()
	wanted := lifecycle.WantedVersions(env.Config, &record.State{Versions: env.Supply.KeepingSecurityUpgrades(written, st.Versions)})

	sameMinor := func(key, written, wanted string) error {
		if artifact.Minor(written) == artifact.Minor(wanted) {
			return nil
		}
		return fmt.Errorf("%s is %s, but the data is from %s", key, wanted, written)
	}
	err := errors.Join(
		sameMinor("kubernetes.version", written.Kubernetes, wanted.Kubernetes),
		sameMinor("kubernetes.components.etcd", written.Etcd, wanted.Etcd),
	)
	if err != nil {
		return wanted, fail.Refused.Errorf("%w", err).Then("put the data's version in the file, restore, and upgrade afterwards")
	}
	if wanted == st.Versions {
		return wanted, nil
	}
	return env.Supply.Source.Resolve(ctx, wanted)
}

// checkFit reports where the file does not go with the data.
func checkFit(spec *model.Spec, inv *model.Inventory, layout *infra.Layout, inPlace bool) error {
	st, wanted := inv.State, spec.FixedSettings()
	var problems []error
	for _, key := range slices.Sorted(maps.Keys(st.Fixed)) {
		if wanted[key] != st.Fixed[key] {
			problems = append(problems, fmt.Errorf("%s is %s, but the data goes with %s", key, wanted[key], st.Fixed[key]))
		}
	}
	for _, n := range layout.Nodes {
		if recorded, known := st.Nodes[n.Name]; known && inPlace && !slices.Equal(recorded.Roles, record.RolesOf(n)) {
			const text = "the roles of %s cannot change from %v to %v"
			problems = append(problems, fmt.Errorf(text, n.Name, recorded.Roles, record.RolesOf(n)))
		}
		if outdated := layout.Machines[n.Name].Outdated; outdated != "" {
			problems = append(problems, fmt.Errorf("a restore does not replace %s (%s)", n.Name, outdated))
		}
	}
	if len(problems) > 0 {
		return fail.Refused.Errorf("%w", errors.Join(problems...)).
			Then("put the file back as it was for the data, restore, and make any edit afterwards; " +
				"`slipway backup show BACKUP --cluster-file` prints a backup's own file")
	}
	return pki.CheckOwnCAs(spec.Config.PKI, st.Secrets, inv.Now)
}
