// Package addon keeps things installed in a cluster, whoever made it: it orders them, remembers what each holds,
// and removes what has left the file.
package addon

import (
	"context"
	"time"

	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/plan"
)

const (
	// ApplyLimit allows for a webhook that has to start before it can admit an object.
	ApplyLimit = 5 * time.Minute
	// HealthLimit allows for large images, and for finalizers that wait on a cloud.
	HealthLimit = 10 * time.Minute
)

// Addon is one thing to keep installed: objects, or a chart, or objects and then a chart.
type Addon struct {
	Name string
	// Title is for plans, such as "chart shop 1.4.0".
	Title string
	// After names the add-ons that must be healthy first. Removal goes the other way.
	After []string
	// Essential is set where no node is fit for pods without it. All the others come after those that are.
	Essential bool
	// KeepShared is set where removal must leave the namespaces and kinds in which others have put objects.
	KeepShared bool

	// Objects is called for the plan and again for the run, and may differ only in what was plan.Unknown.
	Objects func(context.Context) ([]kubeobj.Object, error)
	// Namespace is that of the objects that need one and name none.
	Namespace string
	Chart     Chart

	// Images are those that it runs and that no pod in it names.
	Images []string
	// Watcher, if set, judges it in place of its objects' own statuses.
	Watcher Watcher
	// Guard, if set, keeps it from replacing what somebody else installed, unless the user agrees.
	Guard Guard
	// Fit, if set, adapts the objects to a cluster that answers. It changes nothing there.
	Fit func(ctx context.Context, api *kube.Client, objects []kubeobj.Object) error
}

// Chart is a Helm release as it should be.
type Chart interface {
	Release() Release
	// Check reads the chart and its values.
	Check(ctx context.Context) error
	// Compare changes nothing.
	Compare(ctx context.Context, view View) (Comparison, error)
	// Install returns once the release is healthy. It deletes no data that Compare did not show.
	Install(ctx context.Context, api *kube.Client) error
	// Render needs no cluster. It includes the hooks, and masks nothing.
	Render(ctx context.Context) ([]kubeobj.Object, error)
	// Values renders those that the chart is given, masked.
	Values() (string, error)
	Mask() kubeobj.Mask
}

// Watcher knows when an add-on has done its work.
type Watcher interface {
	// Await returns once it has, or has gone as far as it can without the user. It tells the user which.
	Await(ctx context.Context, api *kube.Client, tell func(string)) (done bool, _ error)
	// Health changes nothing. The detail is for status.
	Health(ctx context.Context, api *kube.Client) (detail string, _ error)
}

// View is the cluster as one add-on's plan sees it.
type View struct {
	// API is nil where the cluster is still to be made.
	API *kube.Client
	// EarlierAddonChanges is set where an add-on before this one is about to change, and may bring kinds and namespaces.
	EarlierAddonChanges bool
	// Namespaces will exist by the time that the objects are applied.
	Namespaces []string
	// Stays picks the objects that a chart must not delete. It may be nil.
	Stays Stays
	// Secrets are values that are secret elsewhere in the cluster, which a chart must not show either.
	Secrets []string
}

// Stays reports whether an object that has left a release is to stay in the cluster.
type Stays func(ctx context.Context, live kubeobj.Object) (bool, error)

// Comparison is what an installation or a removal would do.
type Comparison struct {
	Changes []plan.Change
	// Versions has the release's chart, if that moves to another version.
	Versions []plan.VersionChange
	// Holds names all that a release is to hold.
	Holds []kubeobj.Ref
	// Deletes names what would be deleted with data in it.
	Deletes   []kubeobj.Ref
	Takeovers []Takeover
	Warnings  []string
}

func (c *Comparison) add(more Comparison) {
	c.Changes = append(c.Changes, more.Changes...)
	c.Versions = append(c.Versions, more.Versions...)
	c.Holds = append(c.Holds, more.Holds...)
	c.Deletes = append(c.Deletes, more.Deletes...)
	c.Warnings = append(c.Warnings, more.Warnings...)
	c.Takeovers = append(c.Takeovers, more.Takeovers...)
}

// Delete notes that the object would go.
func (c *Comparison) Delete(ref kubeobj.Ref, detail string) {
	c.Changes = append(c.Changes, plan.Change{Action: plan.Delete, Subject: ref.Title(), Detail: detail})
	if ref.HoldsData() {
		c.Deletes = append(c.Deletes, ref)
	}
}

// Release names a Helm release.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Title names the release in plans and errors.
func (r Release) Title() string { return "Helm release " + r.Namespace + "/" + r.Name }

// The annotations by which Helm knows a release's objects.
const (
	ReleaseName      = "meta.helm.sh/release-name"
	ReleaseNamespace = "meta.helm.sh/release-namespace"
)

// Holds reports whether the object, which may be nil, is the release's or is the record of one of its revisions.
func (r Release) Holds(live kubeobj.Object) bool {
	return live != nil && (r == Release{live.GetAnnotations()[ReleaseNamespace], live.GetAnnotations()[ReleaseName]} ||
		r == Release{live.GetNamespace(), live.GetLabels()["name"]} && live.GetLabels()["owner"] == "helm")
}

// Releases handles those of which only a name is known.
type Releases interface {
	Health(ctx context.Context, api *kube.Client, release Release) error
	// Removal changes nothing. It is empty for a release that is gone, or that slipway did not install.
	Removal(ctx context.Context, api *kube.Client, release Release, stays Stays) (Comparison, error)
	// Uninstall returns once the release's objects are gone. It is safe to kill and to run again.
	Uninstall(ctx context.Context, api *kube.Client, release Release, stays Stays) error
}

// Target is a cluster, as a plan finds it.
type Target struct {
	Name string
	// UID marks what slipway installs. Nothing without it is ever deleted.
	UID string
	// API is nil while the cluster has none that answers.
	API *kube.Client
	// Empty is set where that is because the cluster is still to be made. Otherwise what it holds is unknown.
	Empty bool
	// Connect returns a client during the run.
	Connect  func(context.Context) (*kube.Client, error)
	Releases Releases
	// Reserved are the objects of the distribution, which no add-on may hold too.
	Reserved []kubeobj.Ref
	// OrphanPatch returns a merge patch that keeps the object's deletion from taking workloads along, or "".
	OrphanPatch func(kubeobj.Ref) string
	// Secrets are values that no diff or error may show.
	Secrets []string

	// secretUnread is set if an add-on has a Secret that could not be read.
	secretUnread bool
}

func (t Target) hidden() bool { return t.API == nil && !t.Empty }

// Step is the ID of the step after which the add-on is installed and healthy.
func Step(name string) string { return "addon/" + name }
