package addon

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/kubeobj"
)

// Preview returns all of the add-on's objects, without a cluster and unmasked.
func (a Addon) Preview(ctx context.Context) ([]kubeobj.Object, error) {
	objects, err := a.load(ctx, nil)
	if err == nil && a.Chart != nil {
		var rendered []kubeobj.Object
		rendered, err = a.Chart.Render(ctx)
		objects = append(objects, rendered...)
	}
	return objects, named(a.Name, err)
}

// Check reads what the add-on is made from, without rendering its chart, which may need the cluster.
func (a Addon) Check(ctx context.Context) error {
	_, err := a.load(ctx, nil)
	if err == nil && a.Chart != nil {
		err = a.Chart.Check(ctx)
	}
	return named(a.Name, err)
}

// YAML renders the add-on's objects, masked.
func (a Addon) YAML(objects []kubeobj.Object) string {
	var mask kubeobj.Mask
	if a.Chart != nil {
		mask = a.Chart.Mask()
	}
	mask.Elsewhere = SecretValues(objects, kubeobj.Refs(objects))
	var documents []string
	for _, object := range objects {
		documents = append(documents, mask.YAML(object))
	}
	return strings.Join(documents, "---\n")
}

// ImagesIn lists the images of the add-on's objects.
func (a Addon) ImagesIn(objects []kubeobj.Object) []string {
	images := slices.Clone(a.Images)
	for _, object := range objects {
		if kubeobj.RefOf(object).Rank() != kubeobj.Definitions {
			images = appendImages(images, "", object.Object)
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// appendImages finds containers at any depth, since custom kinds hold pods too, and so do the manifests that operators keep in ConfigMaps.
func appendImages(images []string, key string, value any) []string {
	switch v := value.(type) {
	case map[string]any:
		if image, _ := v["image"].(string); image != "" && (key == "containers" || key == "initContainers") {
			images = append(images, image)
		}
		for key, field := range v {
			images = appendImages(images, key, field)
		}
	case []any:
		for _, element := range v {
			images = appendImages(images, key, element)
		}
	case string:
		if strings.HasSuffix(key, ".yaml") {
			// What is no manifest names no image.
			inner, _ := kubeobj.Decode([]byte(v))
			for _, object := range inner {
				images = appendImages(images, "", object.Object)
			}
		}
	}
	return images
}
