package rehearsal

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/fail"
)

// study decides what the twin will be.
func (r *rehearsal) study(ctx context.Context) error {
	if r.File.Provider.Attaches() {
		return fail.Invalid.Errorf("provider %s has no machines to make a twin of", r.File.Provider.Name()).
			Then("use slipway plan to see what would change")
	}
	options := r.Options
	options.WithoutState = r.Fresh
	original, err := cluster.Open(ctx, r.File, options)
	if err != nil {
		return err
	}
	defer original.Close()
	if err := original.CheckState(ctx); err != nil {
		return err
	}
	if r.Options.Bundle == "" && holdsMachineImage(ctx, original.Bundle()) {
		r.Options.Bundle = original.Bundle()
	}
	r.first = r.File.Twin(nil)
	if r.Backup.Location != "" {
		err = r.studyBackup(ctx, original)
	} else {
		err = r.studyChange(original)
	}
	r.report.NotImitated = append([]string{}, r.first.Unlike...)
	if r.next != nil {
		r.report.NotImitated = append(r.report.NotImitated, slices.DeleteFunc(r.next.Unlike, func(line string) bool {
			return slices.Contains(r.first.Unlike, line)
		})...)
	}
	return err
}

func (r *rehearsal) studyBackup(ctx context.Context, original *cluster.Cluster) (err error) {
	if r.backup, err = original.OpenBackup(ctx, r.Backup); err != nil {
		return err
	}
	r.first = r.File.BackupTwin(r.StartWorkloads)
	r.startFrom(r.backup.Versions)
	return nil
}

func (r *rehearsal) studyChange(original *cluster.Cluster) error {
	applied, versions, err := original.LastApplied()
	switch {
	case err != nil || applied == nil && versions == artifact.Versions{}:
		return err
	case applied == nil:
		r.Options.Versions = versions
		r.first.Unlike = append(r.first.Unlike, "the cluster as it is: the state holds no applied file until an apply has finished")
		return nil
	}
	r.first = applied.Twin(nil)
	r.next = r.File.Twin(applied)
	before, errBefore := r.first.File()
	after, errAfter := r.next.File()
	if bytes.Equal(before, after) && !original.HasSecurityUpgrades(versions) {
		r.first = r.next
		r.next = nil
		if !bytes.Equal(applied.Text, r.File.Text) {
			r.first.Unlike = append(r.first.Unlike, "the edits since the last apply: they change nothing that a twin has")
		}
	}
	r.startFrom(versions)
	return errors.Join(errBefore, errAfter)
}

// startFrom has the twin made on exactly these versions, whatever the file says.
func (r *rehearsal) startFrom(versions artifact.Versions) {
	r.Options.Versions = versions
	r.first.Kubernetes.Version = ""
	r.first.Kubernetes.Components = config.Components{}
}

func holdsMachineImage(ctx context.Context, dir string) bool {
	bundle, err := artifact.OpenBundle(dir)
	return dir != "" && err == nil && bundle.Check(ctx, artifact.Versions{}.Ref(artifact.NodeImage, runtime.GOARCH)) == nil
}
