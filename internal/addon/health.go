package addon

import (
	"context"
	"errors"
	"maps"
	"slices"

	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/wait"
)

// Health is one add-on's.
type Health struct {
	Name, Detail string
	Problem      error
}

// Survey judges what the inventory lists, so it reads no manifest and downloads no chart. The target must have an API.
func Survey(ctx context.Context, target Target, addons []Addon) (found []Health, warnings []string, _ error) {
	recorded, err := target.readInventory(ctx, target.API)
	if err != nil {
		return nil, nil, err
	}
	for _, a := range addons {
		e, known := recorded[a.Name]
		delete(recorded, a.Name)
		if !known {
			warnings = append(warnings, "add-on "+a.Name+" is not installed; apply installs it")
			continue
		}
		detail, problem := target.health(ctx, target.API, a.Watcher, e)
		found = append(found, Health{a.Name, detail, problem})
	}
	for _, name := range slices.Sorted(maps.Keys(recorded)) {
		warnings = append(warnings, "add-on "+name+" has left the file; apply removes it")
	}
	return found, warnings, nil
}

func (t Target) health(ctx context.Context, api *kube.Client, watcher Watcher, e entry) (detail string, _ error) {
	if watcher != nil {
		return watcher.Health(ctx, api)
	}
	err := wait.Few(wait.Each(e.Objects, func(_ int, ref kubeobj.Ref) error { return api.ObjectReady(ctx, ref) }))
	for _, release := range e.Releases {
		err = errors.Join(err, t.Releases.Health(ctx, api, release))
	}
	return "", err
}
