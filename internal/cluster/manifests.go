package cluster

import (
	"context"
	"errors"
	"slices"

	"slipway/internal/distro"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/remote"
)

// ownManifest is a distribution's manifest, decoded.
type ownManifest struct {
	distro.Manifest
	objects []kube.Object
	// nodes are those on which its pods must run well.
	nodes []string
}

func (s *survey) manifests() ([]ownManifest, error) {
	rendered, err := s.distro.Manifests(&s.draft.Cluster)
	if err != nil {
		return nil, err
	}
	manifests := make([]ownManifest, len(rendered))
	for i, m := range rendered {
		manifests[i].Manifest = m
		for _, n := range s.draft.Nodes {
			if n.Pool.Name != leavingPool {
				manifests[i].nodes = append(manifests[i].nodes, n.Name)
			}
		}
		if manifests[i].objects, err = kube.Decode(m.YAML); err != nil {
			return nil, err
		}
	}
	return manifests, nil
}

func (p *planner) manifestStep(m ownManifest, all []ownManifest) (plan.Step, func(context.Context, api) error) {
	step := plan.Step{ID: "addon/" + m.Name, Summary: "apply " + m.Title, After: []string{"addon/" + m.After}}
	for _, service := range m.Needs {
		step.After = append(step.After, p.needed(service)...)
	}
	return step, func(ctx context.Context, client api) error {
		if i := slices.IndexFunc(all, func(other ownManifest) bool { return other.Name == m.After }); i >= 0 {
			if err := all[i].healthy(ctx, client.API); err != nil {
				return err
			}
		}
		objects, err := p.finalObjects(m)
		failures := []error{err}
		for _, object := range objects {
			failures = append(failures, client.Apply(ctx, object))
		}
		return errors.Join(failures...)
	}
}

// finalObjects renders again a manifest that follows the kubelets. By then new machines have been read, and their
// facts may not be those that the plan expected.
func (p *planner) finalObjects(m ownManifest) ([]kube.Object, error) {
	if !slices.Contains(m.Needs, distro.Kubelet) {
		return m.objects, nil
	}
	all, err := p.manifests()
	if err != nil {
		return nil, err
	}
	return all[slices.IndexFunc(all, func(other ownManifest) bool { return other.Name == m.Name })].objects, nil
}

func drift(ctx context.Context, client remote.API, objects []kube.Object) ([]plan.Change, error) {
	changes := make([][]plan.Change, len(objects))
	err := eachAt(objects, func(i int, object kube.Object) (err error) {
		if client == nil {
			changes[i] = []plan.Change{kube.Creation(object)}
		} else {
			changes[i], err = client.Drift(ctx, object)
		}
		return err
	})
	return slices.Concat(changes...), err
}

func (m ownManifest) healthy(ctx context.Context, client remote.API) error {
	var failures []error
	for _, object := range m.objects {
		failures = append(failures, client.Healthy(ctx, object, m.nodes))
	}
	return errors.Join(failures...)
}
