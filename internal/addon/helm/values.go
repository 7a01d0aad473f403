package helm

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	release "helm.sh/helm/v4/pkg/release/v1"

	"slipway/internal/fail"
	"slipway/internal/kubeobj"
)

func (c *Chart) mergeValues() ([]byte, error) {
	merged := map[string]any{}
	for _, path := range c.ValuesFiles {
		values, err := readValues(path)
		if err != nil {
			return nil, fail.Invalid.Errorf("the values in %s: %w", path, err).Then("correct the file, or its path")
		}
		merged = loader.MergeMaps(merged, values)
	}
	for _, layer := range c.Layers {
		merged = loader.MergeMaps(merged, layer)
	}
	return json.Marshal(merged)
}

func readValues(path string) (map[string]any, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return loader.LoadValues(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
}

// values returns a copy, with the types that Helm reads back from a release.
func (c *Chart) values() (values map[string]any, _ error) {
	encoded, err := c.encodedValues()
	if err == nil {
		err = json.Unmarshal(encoded, &values)
	}
	return values, err
}

// Values implements addon.Chart.
func (c *Chart) Values() (string, error) {
	values, err := c.values()
	return c.Mask().Values(values), err
}

// encodedConfig returns a revision's values, in the form that encodedValues gives.
func encodedConfig(r *release.Release) []byte {
	if r == nil || len(r.Config) == 0 {
		return []byte("{}")
	}
	// What was decoded from JSON always encodes.
	encoded, _ := json.Marshal(r.Config)
	return encoded
}

// secretLabels marks, on the release, each place among the values that holds a secret.
// A later plan then knows to mask the old one, whatever the file says by then.
func (c *Chart) secretLabels(values map[string]any) map[string]string {
	labels := map[string]string{}
	eachText("", values, func(label, text string) {
		if slices.Contains(c.Secrets, text) {
			labels[label] = "true"
		}
	})
	return labels
}

// formerSecrets returns what the revisions hold in places that are secret now, or ever were.
func formerSecrets(revisions []*release.Release, labels map[string]string) (secrets []string) {
	for _, r := range revisions {
		eachText("", r.Config, func(label, text string) {
			if labels[label] != "" || r.Labels[label] != "" {
				secrets = append(secrets, text)
			}
		})
	}
	return secrets
}

func eachText(path string, value any, visit func(label, text string)) {
	switch v := value.(type) {
	case map[string]any:
		for key, field := range v {
			eachText(path+strconv.Quote(key), field, visit)
		}
	case []any:
		for i, element := range v {
			eachText(fmt.Sprintf("%s[%d]", path, i), element, visit)
		}
	case string:
		visit(fmt.Sprintf("slipway-secret-%.6x", sha256.Sum256([]byte(path))), v)
	}
}

// hideChanged masks each text in the value that the other lacks in that place.
func hideChanged(value, other any) any {
	switch v := value.(type) {
	case map[string]any:
		others, _ := other.(map[string]any)
		for key := range v {
			v[key] = hideChanged(v[key], others[key])
		}
	case []any:
		others, _ := other.([]any)
		for i := range v {
			var counterpart any
			if i < len(others) {
				counterpart = others[i]
			}
			v[i] = hideChanged(v[i], counterpart)
		}
	case string:
		if v != other {
			return "(masked)"
		}
	}
	return value
}

// randomTexts returns those of one rendering that another has otherwise.
func randomTexts(objects, again []kubeobj.Object) (random []string) {
	steady := map[string]bool{}
	for _, object := range again {
		eachText("", object.Object, func(_, text string) { steady[text] = true })
	}
	for _, object := range objects {
		eachText("", object.Object, func(_, text string) {
			if !steady[text] {
				random = append(random, text)
			}
		})
	}
	return random
}
