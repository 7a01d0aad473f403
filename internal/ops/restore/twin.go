package restore

import (
	"cmp"
	"context"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/backupfile"
	"slipway/internal/backupstore"
	"slipway/internal/ops"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/record"
)

// Source is a backup of one cluster, for a twin of it to restore.
type Source struct {
	// Location is that of the file, also where a folder was named.
	Location string
	Versions artifact.Versions
	// Taken is zero for a bare snapshot.
	Taken time.Time

	file *backupfile.File
	// state goes with the data, and secrets hold every key that may open its Secrets.
	state   *record.State
	secrets *pki.Secrets
}

// OpenSource opens a backup for a twin. It accepts the same files as Plan does for the original cluster.
func OpenSource(ctx context.Context, original *ops.Env, from backupstore.Source) (*Source, error) {
	file, saved, err := open(ctx, original, from, "to rehearse that backup all the same, pass --fresh")
	if err != nil {
		return nil, err
	}
	current := original.Store.Read()
	source := &Source{Location: file.Path, file: file, state: cmp.Or(saved, current), secrets: restoredSecrets(current, saved)}
	source.Versions = source.state.DataVersions()
	if saved != nil {
		source.Taken = file.Header.Manifest.Taken
	}
	return source, nil
}

// PlanTwin makes a new cluster on the source's data. It keeps its own identity and login key, and learns nothing of the
// original's machines. With apiOnly, the plan ends once the API servers are up, and no workload starts.
func PlanTwin(ctx context.Context, twin *ops.Env, source *Source, apiOnly bool) (*plan.Plan, error) {
	if err := twin.RequireValid(); err != nil {
		return nil, err
	}
	st := twin.Store.Read().Clone()
	st.Secrets = source.state.Secrets
	st.Fixed = source.state.Fixed
	st.Versions = source.Versions
	st.Restoring = true
	// With CAs of its own, nothing that the twin issues opens the real cluster. Some distributions keep theirs in the data.
	if !twin.Spec.Distro.PKI().IssuesCertificates() {
		own, err := pki.NewSecrets(twin.Config.PKI, twin.Now())
		if err != nil {
			return nil, err
		}
		st.Secrets = own.Restoring(source.secrets)
	}
	twin.Store.Inherit(st)

	r := &restore{env: twin, file: source.file, apiOnly: apiOnly}
	if source.file.Header != nil {
		r.saved = source.state
	}
	return r.plan(ctx, nil)
}
