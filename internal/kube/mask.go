package kube

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"slipway/internal/fail"
	"slipway/internal/plan"
)

// Owner is the annotation on an add-on's object that holds the UID of the cluster whose slipway made it.
const Owner = "slipway/owner"

const (
	masked    = "(masked)"
	maskedOld = "(masked, old)"
	maskedNew = "(masked, new)"
)

// Mask shows objects without the values of Secrets, and without these texts, wherever they are.
type Mask struct {
	Secrets []string
	// Former are the secrets that are being replaced.
	Former []string
}

// Changes returns the one change from an object, or from nil, to another; or none.
func (m Mask) Changes(from, to Object) []plan.Change {
	change := plan.Change{Action: plan.Create, Subject: describe(to)}
	if from == nil {
		change.Diff = plan.Diff("", m.YAML(to))
		return []plan.Change{change}
	}
	if from, to = stable(from), stable(to); encode(from.Object) == encode(to.Object) {
		return nil
	}
	change.Action, change.Diff = plan.Update, plan.Diff(m.show(from, to, maskedOld), m.show(to, from, maskedNew))
	return []plan.Change{change}
}

// YAML renders the object.
func (m Mask) YAML(object Object) string {
	object = stable(object)
	return m.show(object, object, "")
}

// show marks those of a Secret's values that differ in the other object.
func (m Mask) show(object, other Object, mark string) string {
	shown := object.DeepCopy()
	if RefOf(object).Is("Secret") {
		for _, field := range []string{"data", "stringData"} {
			values, _ := shown.Object[field].(map[string]any)
			others, _ := other.Object[field].(map[string]any)
			for key, value := range values {
				if values[key] = masked; encode(value) != encode(others[key]) {
					values[key] = mark
				}
			}
		}
	}
	return encode(hide(shown.Object, m.replacer()))
}

// Error hides the texts in a message, and keeps its kind and its advice.
func (m Mask) Error(err error) error {
	if err == nil {
		return nil
	}
	text := m.replacer().Replace(err.Error())
	if text == err.Error() {
		return err
	}
	cause, next, _ := strings.Cut(text, fail.NextPrefix)
	return &fail.Error{Kind: fail.KindOf(err), Err: errors.New(cause), Next: next}
}

func (m Mask) replacer() *strings.Replacer {
	var pairs [][2]string
	for i, secret := range slices.Concat(m.Secrets, m.Former) {
		mark := masked
		if i >= len(m.Secrets) {
			mark = maskedOld
		}
		quoted := strconv.Quote(secret)
		inJSON, _ := json.Marshal(secret) // a string always encodes
		forms := []string{
			secret, quoted[1 : len(quoted)-1], string(inJSON[1 : len(inJSON)-1]), strings.ReplaceAll(secret, "'", "''"),
			url.QueryEscape(secret), base64.StdEncoding.EncodeToString([]byte(secret)),
		}
		// A template may indent each line.
		for _, form := range append(forms, strings.Split(secret, "\n")...) {
			if form = strings.TrimSpace(form); form != "" {
				pairs = append(pairs, [2]string{form, mark})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b [2]string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	var flat []string
	for _, pair := range pairs {
		flat = append(flat, pair[:]...)
	}
	return strings.NewReplacer(flat...)
}

// Values renders a chart's values, which it changes.
func (m Mask) Values(values map[string]any) string { return encode(hide(values, m.replacer())) }

func hide(value any, replacer *strings.Replacer) any {
	switch v := value.(type) {
	case map[string]any:
		hidden := make(map[string]any, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			hidden[replacer.Replace(key)] = hide(v[key], replacer)
		}
		return hidden
	case []any:
		for i := range v {
			v[i] = hide(v[i], replacer)
		}
	default:
		// A template that does not quote a secret may make a number of it.
		text := fmt.Sprint(v)
		if number, isNumber := v.(float64); isNumber {
			text = strconv.FormatFloat(number, 'f', -1, 64)
		}
		if replacer.Replace(text) != text {
			return replacer.Replace(text)
		}
	}
	return value
}

// stable copies an object without the fields that change by themselves.
func stable(object Object) Object {
	object = object.DeepCopy()
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "creationTimestamp", "uid"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	// kubectl's would repeat a Secret's values.
	for _, key := range []string{Owner, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation", "kubectl.kubernetes.io/last-applied-configuration"} {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", key)
	}
	if len(object.GetAnnotations()) == 0 {
		object.SetAnnotations(nil)
	}
	unstructured.RemoveNestedField(object.Object, "status")
	return object
}

func encode(value any) string {
	// What was decoded from JSON always encodes.
	text, _ := yaml.Marshal(value)
	return string(text)
}
