package cluster

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strings"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/backup"
	"slipway/internal/kube"
	"slipway/internal/pki"
	"slipway/internal/plan"
)

// Specimen is a backup of one cluster, for a twin to restore.
type Specimen struct {
	Versions artifact.Versions
	// Taken is zero for a bare snapshot.
	Taken time.Time

	file *backup.File
	// of is the record that goes with the data.
	of *record
}

// Specimen accepts the files that restore would.
func (c *Cluster) Specimen(path string) (*Specimen, error) {
	file, err := backup.Open(path, c.ledger.store)
	if err != nil {
		return nil, err
	}
	saved, err := c.vouchFor(file)
	if err != nil {
		return nil, err
	}
	s := &Specimen{file: file, of: cmp.Or(saved, c.ledger.read())}
	if s.Versions = s.of.Versions; saved != nil {
		s.Taken = file.Header.Manifest.Taken
	}
	return s, nil
}

// PlanTwinRestore makes this new cluster on the specimen's data and keys. It keeps its own identity and login key,
// and learns nothing of the other's machines. Where workloads are held, the plan ends once the API servers are up.
func (c *Cluster) PlanTwinRestore(ctx context.Context, s *Specimen, held bool) (*plan.Plan, error) {
	r := c.ledger.read().clone()
	r.Secrets, r.Fixed, r.Versions, r.Restoring = s.of.Secrets, s.of.Fixed, s.Versions, true
	c.ledger.record, c.exists = *r, true
	re := &restoration{file: s.file}
	if s.file.Header != nil {
		re.saved = s.of
	}
	result, err := re.plan(ctx, c, nil)
	if err != nil || !held {
		return result, err
	}
	// These would wait for pods, or for the webhooks that pods serve.
	result.Steps = slices.DeleteFunc(result.Steps, func(step plan.Step) bool {
		return strings.HasPrefix(step.ID, "addon/") || slices.Contains([]string{registerStep(step.Node), staleNodesStep, freshPodsStep, readyStep}, step.ID)
	})
	return result, result.Seal()
}

// Census counts the objects that were made before that time.
func (c *Cluster) Census(ctx context.Context, before time.Time) (kube.Census, error) {
	client, err := c.currentAPI(ctx)
	if err != nil {
		return kube.Census{}, err
	}
	return client.Census(ctx, before)
}

// StartWrites writes through the provider's load balancer, as users do.
func (c *Cluster) StartWrites(ctx context.Context) (*kube.Writer, error) {
	r := c.ledger.read()
	credentials, err := c.ownCertificate(pki.ClusterCA, "system:masters")
	if err != nil {
		return nil, err
	}
	return kube.StartWriter(ctx, func() (*kube.Client, error) {
		return kube.New(r.Infra.Balancer.Outside, r.Secrets.Trusted(pki.ClusterCA), credentials, dialDirectly)
	})
}

func dialDirectly(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
