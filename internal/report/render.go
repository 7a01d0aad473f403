package report

import (
	"context"
	"errors"

	"slipway/internal/addon/catalog"
	"slipway/internal/artifact"
	"slipway/internal/lifecycle"
	"slipway/internal/model"
	"slipway/internal/node"
	"slipway/internal/ops"
)

// RenderedFile is a file that a node would get, with any secret masked.
type RenderedFile struct {
	Node, Path string
	Content    []byte
}

// Render returns the add-ons' files, and every node's. It contacts nothing, so it takes each machine to be a typical one.
func Render(ctx context.Context, env *ops.Env) ([]RenderedFile, error) {
	wanted := lifecycle.WantedVersions(env.Config, env.Store.Read())
	files, err := renderAddons(ctx, env.Addons, wanted.Kubernetes)
	if err != nil || env.Attached != nil {
		return files, err
	}
	inv := env.Sketch()
	layout := inv.Layout(env.Spec)
	draft := model.NewDraft(env.Spec, inv, model.Stage{Layout: layout, Versions: env.Spec.Traits.Edition.Defaults(wanted)})
	if err := lifecycle.RefuseNoPodRange(env.Config, draft.WithoutPodRange(), "apply"); err != nil {
		return nil, err
	}
	for _, n := range draft.Nodes {
		services, _, err := draft.Render(n)
		if err != nil {
			return nil, err
		}
		if layout.UserData != nil && !inv.IsSelfJoined(n.Name) {
			userData, err := env.Spec.SampleUserData(draft, n)
			if err != nil {
				return nil, err
			}
			files = append(files, RenderedFile{n.Name, "user-data", userData})
		}
		files = append(files, filesOf(n.Name, services)...)
	}
	return files, nil
}

// filesOf lists each file once, though several services may share it.
func filesOf(name string, services []node.Service) (files []RenderedFile) {
	listed := map[string]bool{}
	for _, s := range services {
		for _, f := range s.Files {
			if listed[f.Path] {
				continue
			}
			listed[f.Path] = true
			if f.Masked != "" {
				f.Content = []byte("(masked) " + f.Masked + "\n")
			}
			files = append(files, RenderedFile{name, f.Path, f.Content})
		}
	}
	return files
}

// renderAddons leaves out the objects of whatever would have to be downloaded.
func renderAddons(ctx context.Context, addons *catalog.Catalog, kubernetes string) (files []RenderedFile, _ error) {
	addons.Charts.Offline = true
	for _, a := range addons.Recorded(kubernetes) {
		objects, err := a.Preview(ctx)
		text := a.YAML(objects)
		if errors.Is(err, artifact.ErrOffline) {
			text = "# Not rendered: " + a.Title + " would have to be downloaded.\n"
		} else if err != nil {
			return nil, err
		}
		files = append(files, RenderedFile{"addons", a.Name + "/objects.yaml", []byte(text)})
		if a.Chart == nil {
			continue
		}
		values, err := a.Chart.Values()
		if err != nil {
			return nil, err
		}
		files = append(files, RenderedFile{"addons", a.Name + "/values.yaml", []byte(values)})
	}
	return files, nil
}
