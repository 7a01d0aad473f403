package helm

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/postrenderer"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"sigs.k8s.io/yaml"

	"slipway/internal/addon"
	"slipway/internal/addon/manifest"
	"slipway/internal/fail"
	"slipway/internal/kubeobj"
)

// rendering is a release's next revision. Helm's own dry run would not do: it needs every kind to exist, and no revision to be pending.
type rendering struct {
	chart *chart.Chart
	// definitions are those of the chart's crds folder, which are made if they are missing and then left alone.
	definitions, objects []kubeobj.Object
	hooks                []*release.Hook
}

// templateError may pass once earlier add-ons are there, since a template can look at the cluster.
type templateError struct{ error }

func (e templateError) Unwrap() error { return e.error }

func (c *Chart) render(ctx context.Context, h history) (*rendering, error) {
	values, err := c.values()
	if err != nil {
		return nil, err
	}
	return c.renderWith(ctx, h, values)
}

func (c *Chart) renderWith(ctx context.Context, h history, values map[string]any) (*rendering, error) {
	loaded, err := c.load(ctx)
	if err != nil {
		return nil, err
	}
	capabilities, err := c.capabilities(h)
	if err != nil {
		return nil, err
	}
	wanted, have := loaded.Metadata.KubeVersion, capabilities.KubeVersion.String()
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, have) {
		return nil, fail.Refused.Errorf("chart %s needs Kubernetes %s, and the cluster has %s", loaded.Name(), wanted, have).
			Then("choose a version of the chart that fits; to upgrade Kubernetes for this one, apply that edit by itself first")
	}
	r := &rendering{chart: loaded}
	if err := r.fill(ctx, h, values, capabilities); err != nil {
		return nil, fail.Invalid.Errorf("chart %s: %w", loaded.Name(), err).Then("correct the values, or the chart")
	}
	for _, object := range r.objects {
		if c.Patch != nil {
			c.Patch(object)
		}
	}
	all := addon.Place(h.api, slices.Concat(r.definitions, r.objects), h.Namespace)
	r.objects = slices.DeleteFunc(all, func(object kubeobj.Object) bool {
		return slices.Contains(kubeobj.Refs(r.definitions), kubeobj.RefOf(object))
	})
	return r, nil
}

func (r *rendering) fill(ctx context.Context, h history, values map[string]any, capabilities *common.Capabilities) error {
	if err := chartutil.ProcessDependencies(r.chart, values); err != nil {
		return err
	}
	options := common.ReleaseOptions{Name: h.Name, Namespace: h.Namespace, Revision: 1, IsInstall: true}
	if h.installed() {
		options.Revision = h.last().Version + 1
		options.IsInstall = false
		options.IsUpgrade = true
	}
	scope, err := valuesutil.ToRenderValues(r.chart, values, options, capabilities)
	if err != nil {
		return err
	}
	var templates engine.Engine
	if h.api != nil {
		templates = engine.New(h.api.Config())
	}
	files, err := templates.RenderWithContext(ctx, r.chart, scope)
	if err != nil {
		return templateError{err}
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, documents, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return err
	}
	r.hooks = hooks
	for _, document := range documents {
		objects, err := manifest.Parse([]byte(document.Content))
		r.objects = append(r.objects, objects...)
		if err != nil {
			return fmt.Errorf("%s: %w", document.Name, err)
		}
	}
	for _, file := range r.chart.CRDObjects() {
		objects, err := manifest.Parse(file.File.Data)
		r.definitions = append(r.definitions, addon.Place(h.api, objects, h.Namespace)...)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Filename, err)
		}
	}
	return nil
}

func (c *Chart) capabilities(h history) (_ *common.Capabilities, err error) {
	capabilities := common.DefaultCapabilities.Copy()
	version := c.env.Kubernetes
	if h.api != nil {
		kinds, err := h.helm.RESTClientGetter.ToDiscoveryClient()
		if err == nil {
			capabilities.APIVersions, err = action.GetVersionSet(kinds)
		}
		if err == nil {
			version, err = h.api.Version()
		}
		if err != nil {
			return nil, err
		}
	}
	parsed, err := common.ParseKubeVersion("v" + version)
	if err != nil {
		return nil, err
	}
	capabilities.KubeVersion = *parsed
	return capabilities, nil
}

// Render implements addon.Chart.
func (c *Chart) Render(ctx context.Context) ([]kubeobj.Object, error) {
	r, err := c.render(ctx, history{Release: c.Target})
	if err != nil {
		return nil, c.Mask().Error(err)
	}
	c.derived = c.derivedLines(ctx, history{Release: c.Target}, r.objects)
	objects := slices.Concat(r.definitions, r.objects)
	for _, hook := range r.hooks {
		if !slices.Equal(hook.Events, []release.HookEvent{release.HookTest}) {
			// Helm has parsed it already.
			parsed, _ := manifest.Split([]byte(hook.Manifest))
			objects = append(objects, parsed...)
		}
	}
	return objects, nil
}

// Definitions returns the CustomResourceDefinitions in the chart, for an add-on that keeps them up to date itself.
func (c *Chart) Definitions(ctx context.Context) ([]kubeobj.Object, error) {
	objects, err := c.Render(ctx)
	return slices.DeleteFunc(objects, func(object kubeobj.Object) bool { return kubeobj.RefOf(object).Rank() != kubeobj.Definitions }), err
}

type patcher func(kubeobj.Object)

func (c *Chart) postRenderer() postrenderer.PostRenderer {
	if c.Patch == nil {
		return nil
	}
	return patcher(c.Patch)
}

func (patch patcher) Run(rendered *bytes.Buffer) (*bytes.Buffer, error) {
	objects, err := manifest.Split(rendered.Bytes())
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		patch(object)
	}
	return encodeAll(objects)
}

func encodeAll(objects []kubeobj.Object) (*bytes.Buffer, error) {
	var documents bytes.Buffer
	for _, object := range objects {
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			return nil, err
		}
		documents.WriteString("---\n" + string(text))
	}
	return &documents, nil
}
