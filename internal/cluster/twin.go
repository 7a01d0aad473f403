package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/backup"
	"slipway/internal/distro"
	"slipway/internal/kube"
	"slipway/internal/node"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/remote"
)

// Specimen is a backup of one cluster, for a twin to restore.
type Specimen struct {
	Versions artifact.Versions
	// Taken is zero for a bare snapshot.
	Taken time.Time

	file *backup.File
	// of is the record that goes with the data, and secrets hold every key that may open its Secrets.
	of      *record
	secrets *pki.Secrets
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
	s := &Specimen{file: file, of: cmp.Or(saved, c.ledger.read()), secrets: restoredSecrets(c.ledger.read(), saved)}
	if s.Versions = s.of.dataVersions(); saved != nil {
		s.Taken = file.Header.Manifest.Taken
	}
	return s, nil
}

// PlanTwinRestore makes this new cluster on the specimen's data. It keeps its own identity and login key, and learns
// nothing of the other's machines. Where workloads are held, the plan ends once the API servers are up.
func (c *Cluster) PlanTwinRestore(ctx context.Context, s *Specimen, held bool) (_ *plan.Plan, err error) {
	if err := Validate(c.config, c.options.Now()); err != nil {
		return nil, err
	}
	r := c.ledger.read().clone()
	r.Secrets, r.Fixed, r.Versions, r.Restoring = s.of.Secrets, s.of.Fixed, s.Versions, true
	// With CAs of its own, nothing that the twin issues opens the real cluster. A Supervisor keeps its CAs in the data.
	if !c.distro.PKI().IssuesCertificates() {
		if r.Secrets, err = pki.NewSecrets(c.config.PKI, c.options.Now()); err != nil {
			return nil, err
		}
		r.Secrets = r.Secrets.Restoring(s.secrets)
	}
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
		if m := re.member(step.Node); m != nil && slices.ContainsFunc(m.services, func(s node.Service) bool {
			return step.ID == m.step(s.Name) && s.Unit+s.Pod == "" && slices.Contains(s.Needs, distro.APIServer)
		}) {
			return true
		}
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
	return kube.StartWriter(ctx, func() (*kube.Client, error) {
		return c.credentials().AdminClient(r.Infra.Balancer.Outside, remote.DialDirectly)
	})
}
