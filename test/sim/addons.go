package sim

import (
	"context"
	"maps"
	"slices"

	"slipway/internal/addon"
	"slipway/internal/plan"
)

// addons implements cluster.Addons. It renders no chart: an add-on has a step if it is missing or its title has changed.
// The title holds a chart's version.
type addons struct{ *run }

// installedAddon is what the cluster holds of one add-on.
type installedAddon struct {
	Title string
	// Essential is set for a pod network, without which no Node is Ready.
	Essential bool
}

func (a addons) installed() (installed map[string]installedAddon) {
	a.peek(func() {
		if latest := a.world.latestEtcd(); latest != nil {
			installed = maps.Clone(latest.Data.Addons)
		}
	})
	return installed
}

func (a addons) Plan(_ context.Context, target addon.Target, wanted []addon.Addon) (*addon.Work, error) {
	installed := a.installed()
	if target.Empty {
		installed = nil
	}
	due := slices.DeleteFunc(slices.Clone(wanted), func(each addon.Addon) bool { return installed[each.Name].Title == each.Title })
	work := &addon.Work{}
	for _, each := range due {
		step := a.installStep(target, each)
		for _, earlier := range due {
			if slices.Contains(each.After, earlier.Name) {
				step.After = append(step.After, "addon/"+earlier.Name)
			}
		}
		if each.Essential {
			work.Essential = append(work.Essential, step)
		} else {
			work.Steps = append(work.Steps, step)
		}
	}
	return work, nil
}

func (a addons) installStep(target addon.Target, each addon.Addon) plan.Step {
	return plan.Step{
		ID:      "addon/" + each.Name,
		Summary: "install " + each.Title,
		Changes: []plan.Change{{Action: plan.Create, Subject: each.Title}},
		Run: func(ctx context.Context) error {
			if _, err := target.Connect(ctx); err != nil {
				return err
			}
			return a.perform(ctx, write("API", "install add-on "+each.Name), func() error {
				a.world.latestEtcd().Data.Addons[each.Name] = installedAddon{each.Title, each.Essential}
				return nil
			})
		},
	}
}

func (a addons) Survey(_ context.Context, _ addon.Target, wanted []addon.Addon) (found []addon.Health, _ []string, _ error) {
	installed := a.installed()
	for _, each := range wanted {
		if _, exists := installed[each.Name]; exists {
			found = append(found, addon.Health{Name: each.Name})
		}
	}
	return found, nil, nil
}
