// Package addon keeps things installed in a cluster, whoever made it: it orders them, remembers what each holds,
// and removes what has left the file.
package addon

import (
	"context"
	"log/slog"

	"slipway/internal/config"
	"slipway/internal/kube"
	"slipway/internal/plan"
)

// Addon is one thing to keep installed.
type Addon struct {
	Name string
	// Title is for plans, such as "chart podinfo 6.9.0".
	Title string
	// After names the add-ons that must be healthy first. Removal goes the other way.
	After []string
	// Essential is set where no node is fit for pods without it. All the others come after those that are.
	Essential bool
	Content   Content
}

// Content is what an add-on puts in a cluster. Making one contacts nothing and reads no file.
type Content interface {
	// Compare changes nothing. Without an api, it compares with an empty cluster.
	Compare(ctx context.Context, api *kube.Client) (Comparison, error)
	// Install puts in what the last Compare showed, and returns once that is healthy. It is safe to kill and to run again.
	Install(ctx context.Context, api *kube.Client) error
	// Health returns an error while it is unwell. The detail, such as a synced commit, may be empty.
	Health(ctx context.Context, api *kube.Client) (detail string, _ error)
}

// Previewer is a Content that can say what it holds without a cluster, for render and for bundles.
type Previewer interface {
	// Objects may download. Secrets are not masked.
	Objects(ctx context.Context) ([]kube.Object, error)
}

// Env is what every Content is made with.
type Env struct {
	// UID is the cluster's. It is new in each plan of a cluster that does not exist yet, so no change may show it.
	UID string
	// Kubernetes is the version to render for where there is no API to ask, or "".
	Kubernetes string
	// Secret returns what a secret in the file refers to.
	Secret func(config.Secret) string
	Shelf  Shelf
	Log    *slog.Logger
}

// Shelf is where downloads come from.
type Shelf interface {
	// Get returns what the key names, such as a URL or a chart's repository, name and version. It takes that from the
	// bundle if that has it, and otherwise calls download. The key holds no credentials.
	Get(ctx context.Context, key string, download func(context.Context) ([]byte, error)) ([]byte, error)
	// URL is Get for an address, through any mirror. It refuses content with another digest, if one is given.
	URL(ctx context.Context, address, sha256 string) ([]byte, error)
}

// Comparison is what Install would do. It leaves out the pruning of what the Inventory no longer lists.
type Comparison struct {
	Changes []plan.Change
	// Inventory is all that the content holds. It is recorded before Install runs.
	Inventory Inventory
	// Deletes names what Install itself would delete with data in it, as Ref.String does.
	Deletes  []string
	Warnings []string
}

// Inventory is what must be removed with an add-on. It is kept in the cluster, so a restore brings back the one that fits.
type Inventory struct {
	// Objects are in the order in which they are applied.
	Objects []kube.Ref `json:"objects,omitempty"`
	Release *Release   `json:"release,omitempty"`
}

// Release names a Helm release.
type Release struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Releases removes Helm releases, of which only a name is known once they have left the file.
type Releases interface {
	// Removal changes nothing. It is empty for a release that is gone, or that is not this cluster UID's.
	Removal(ctx context.Context, api *kube.Client, release Release) (Comparison, error)
	// Uninstall returns once the release's objects are gone. It is safe to kill and to run again.
	Uninstall(ctx context.Context, api *kube.Client, release Release) error
}

// Site is a cluster, as a plan finds it.
type Site struct {
	// UID marks what slipway installs. Nothing without it is ever deleted.
	UID string
	// API is nil while the cluster has none that answers.
	API *kube.Client
	// Empty is set where that is because the cluster is still to be made. Otherwise what it holds is unknown.
	Empty bool
	// Connect returns a client during the run. Each stays usable while any API server is.
	Connect  func(context.Context) (*kube.Client, error)
	Releases Releases
}

// Work is the add-ons' part of a plan.
type Work struct {
	// Essential are the steps of those add-ons, and Steps all the rest, pruning and removal included.
	Essential, Steps []plan.Step
	// Removes names the namespaces, CRDs and volume claims that would be deleted, as Ref.String does.
	Removes  []string
	Warnings []string
}

// Health is one add-on's.
type Health struct {
	Name, Detail string
	Problem      error
}

// Step is the ID of the step after which the add-on is installed and healthy.
func Step(name string) string { return "addon/" + name }
