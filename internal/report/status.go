// Package report holds the commands that only read: status, check, logs, output, certs and render.
package report

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/addon"
	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/fail"
	"slipway/internal/health"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/observe"
	"slipway/internal/ops"
	"slipway/internal/remote"
	"slipway/internal/supply"
	"slipway/internal/wait"
)

// Status is the health of a cluster. It is healthy when there are no problems.
type Status struct {
	Name     string            `json:"name"`
	Healthy  bool              `json:"healthy"`
	Endpoint string            `json:"endpoint"`
	Versions artifact.Versions `json:"versions"`
	Nodes    []NodeStatus      `json:"nodes"`
	Addons   []AddonStatus     `json:"addons"`
	// FirstExpiry is the certificate that ends soonest.
	FirstExpiry Expiry `json:"firstExpiry,omitzero"`
	// LastBackup is nil if none is known. NoBackup is set if that is the answer of a control plane.
	LastBackup *LastBackup `json:"lastBackup,omitempty"`
	NoBackup   bool        `json:"-"`
	// Problems has the text of each of Causes.
	Problems []string  `json:"problems"`
	Causes   []Problem `json:"causes"`
	Warnings []string  `json:"warnings"`

	// nodesDown is set if some node cannot run pods.
	nodesDown bool
}

// AddonStatus is the health of one set of objects.
type AddonStatus struct {
	Name    string `json:"name"`
	Healthy bool   `json:"healthy"`
	// Detail is the synced commit, for GitOps.
	Detail string `json:"detail,omitempty"`
}

// newStatus has empty lists, which JSON shows as such and not as null.
func newStatus(name, endpoint string, versions artifact.Versions) *Status {
	return &Status{
		Name: name, Endpoint: endpoint, Versions: versions,
		Nodes: []NodeStatus{}, Addons: []AddonStatus{}, Causes: []Problem{}, Warnings: []string{},
	}
}

// ReadStatus inspects every machine, etcd member and Node.
func ReadStatus(ctx context.Context, env *ops.Env) (*Status, error) {
	if env.Attached != nil {
		return attachedStatus(ctx, env)
	}
	snapshot, err := observeRecorded(ctx, env)
	if err != nil {
		return nil, err
	}
	return statusOf(ctx, env, snapshot)
}

// observeRecorded reads the nodes that the cluster has, whatever the file has gained or lost since the last apply.
func observeRecorded(ctx context.Context, env *ops.Env) (*model.Snapshot, error) {
	if err := env.RequireCreated(); err != nil {
		return nil, err
	}
	observer := env.Observer()
	look, err := observer.Inventory(ctx, observe.Query{})
	if err != nil {
		return nil, err
	}
	st, layout := look.State, look.Layout(env.Spec)
	for _, name := range slices.Sorted(maps.Keys(layout.Machines)) {
		if !layout.Has(name) {
			layout.Nodes = append(layout.Nodes, st.AsRecorded(name))
		}
	}
	layout.Nodes = slices.DeleteFunc(layout.Nodes, func(n config.Node) bool { return !st.HasNode(n.Name) })
	return observer.Nodes(ctx, look.Inventory, model.Stage{Layout: layout, Versions: st.Versions}, wait.Stretched(ctx, remote.QuickLogin))
}

// statusOf notes the problems in the order in which they should be dealt with.
func statusOf(ctx context.Context, env *ops.Env, s *model.Snapshot) (*Status, error) {
	inv, st := s.Inventory, s.Before
	status := newStatus(env.Config.Name, env.Spec.UsersEndpoint(st, inv.Provided).URL, st.Versions)
	status.noteUnfinishedWork(env.Spec, inv)

	certificates, err := Certificates(env)
	if err != nil {
		return nil, err
	}
	status.noteExpiry(append(certificates, servedCertificates(ctx, env, s)...), env.Now())
	status.noteUnfinishedRenewal(st.OldCertsExpireAt, env.Now())

	api, apiErr := env.Observer().API(inv)
	in := &inspection{env: env, snapshot: s, api: api, localClockLag: localClockLag(s.Nodes)}
	var reports []*nodeReport
	var endpointErr error
	inParallel(
		func() { reports = in.inspectNodes(ctx) },
		func() { endpointErr = in.checkEndpoint(ctx) },
		func() { status.noteLastBackup(ctx, env, s) },
	)
	found := newDiagnosis(in, reports, endpointErr)
	status.noteNodes(ctx, found, reports)
	status.noteOwed(s)
	status.noteEtcdSpace(env.Config, found)
	if apiErr != nil {
		status.noteAPIDown(apiErr, reports)
	} else {
		status.note("endpoint", endpointErr)
		status.noteLeaders(ctx, in)
		status.noteCordons(reports)
		status.noteUnmanaged(inv.APINodes, env.Config.Network.CNI)
		status.noteManifests(ctx, api, s.Manifests)
		status.noteAddons(ctx, env, env.AddonTarget(api))
	}

	for _, name := range st.NodeNames() {
		status.note(name, lifecycle.CheckPodRange(st, name))
	}
	status.warn(lifecycle.RotationWarnings(st)...)
	status.warn(lifecycle.SecurityWarnings(s.Draft, env.Supply.Warnings(st, supply.SecurityUpgrades{Versions: st.Versions}))...)
	status.warn(env.Spec.Distro.Charts().IngressWarnings(&s.Draft.Cluster)...)
	status.conclude()
	return status, context.Cause(ctx)
}

// noteUnfinishedWork covers what the state alone shows.
func (s *Status) noteUnfinishedWork(spec *model.Spec, inv *model.Inventory) {
	st := inv.State
	if err := lifecycle.CheckEdits(spec, inv, inv.Layout(spec)); err != nil {
		s.warn("the file no longer describes this cluster, so this report may be wrong: " + err.Error())
	}
	if st.Upgrading() {
		s.warn("an upgrade is unfinished, and apply finishes it; some nodes may still run " +
			lifecycle.DescribeVersions(st.Upgrade.Settled))
	}
	if st.CleanupDue {
		s.warn("the clean-up after a restore is unfinished, and apply finishes it")
	}
	s.note("restore", lifecycle.CheckNotRestoring(s.Name, st))
	if len(st.With(config.ControlPlane)) == 0 {
		s.note("control plane", fail.Unhealthy.Errorf("the only one has been removed and is not back yet").Then("%s, which makes it", runApply))
	}
}

// checkEndpoint asks the API through its load balancer.
func (in *inspection) checkEndpoint(ctx context.Context) error {
	if in.api == nil {
		return nil
	}
	s := in.snapshot
	err := health.Endpoint(ctx, in.env.Remote, s, s.Before, s.Inventory.APIServer)
	if err == nil {
		return nil
	}
	problem := fail.Unhealthy.Errorf("the API server on %s answers, but not through the load balancer: %w", s.Inventory.APIServer, err)
	if s.Before.Infra.Balancer.Outside == "" {
		return problem.Then("make %s lead to the control planes again", s.Spec.OwnEndpoint())
	}
	return problem.Then(runApply)
}

func (s *Status) noteAddons(ctx context.Context, env *ops.Env, target addon.Target) {
	found, warnings, err := env.Addons.Planner.Survey(ctx, target, env.Addons.Recorded(s.Versions.Kubernetes))
	s.note("add-ons", err)
	s.warn(warnings...)
	for _, a := range found {
		s.noteAddon(AddonStatus{Name: a.Name, Detail: a.Detail}, a.Problem)
	}
}

func attachedStatus(ctx context.Context, env *ops.Env) (*Status, error) {
	if err := env.RequireCreated(); err != nil {
		return nil, err
	}
	session, err := env.Attached.LogIn(ctx)
	if err != nil {
		return nil, err
	}
	status := newStatus(env.Config.Name, session.Endpoint, artifact.Versions{Kubernetes: session.Kubernetes})
	status.noteAddons(ctx, env, env.Attached.Target(session))
	status.conclude()
	return status, context.Cause(ctx)
}
