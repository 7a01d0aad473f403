package kubeobj

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"slipway/internal/fail"
	"slipway/internal/plan"
	"slipway/internal/redact"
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
	// Elsewhere are values that are secret in some other place, such as a Secret. Only their longer parts are hidden,
	// since a Secret often has a port or a user's name beside the password.
	Elsewhere []string

	// shown, if set, holds the only texts that are not masked.
	shown map[string]bool
}

// Only returns a Mask that also hides each text which the wanted object lacks.
// It is for a live object that may hold secrets of which nothing is known.
func (m Mask) Only(wanted Object) Mask {
	m.shown = map[string]bool{masked: true, maskedOld: true, maskedNew: true}
	MapScalars(wanted.DeepCopy().Object, func(text string, value any) any {
		m.shown[text] = true
		return value
	})
	return m
}

// SecretValues returns the decoded values of the Secrets among the objects, which may be nil.
func SecretValues(objects []Object) (values []string) {
	for _, object := range objects {
		if object == nil || !RefOf(object).Is("Secret") {
			continue
		}
		MapScalars(object.DeepCopy().Object["stringData"], func(text string, value any) any {
			values = append(values, text)
			return value
		})
		MapScalars(object.DeepCopy().Object["data"], func(text string, value any) any {
			decoded, _ := base64.StdEncoding.DecodeString(text) // the server refuses any other
			values = append(values, string(decoded))
			return value
		})
	}
	return values
}

// Changes returns the one change from an object, or from nil, to another; or none.
func (m Mask) Changes(from, to Object) []plan.Change {
	change := plan.Change{Action: plan.Create, Subject: Title(to)}
	if from == nil {
		change.Diff = plan.Diff("", m.YAML(to))
		return []plan.Change{change}
	}
	from = stable(from)
	to = stable(to)
	if encode(from.Object) == encode(to.Object) {
		return nil
	}
	change.Action = plan.Update
	change.Diff = plan.Diff(m.show(from, to, maskedOld), m.show(to, from, maskedNew))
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
	if object.GetKind() == "Secret" {
		maskSecret(shown, other, mark)
	}
	if m.shown != nil {
		MapScalars(shown.Object, m.hideUnshown)
	}
	return encode(hide(shown.Object, m.Replacer()))
}

// maskSecret masks all but the fields that are known to hold no value, so that a misspelt data is not shown either.
func maskSecret(secret, other Object, mark string) {
	markOf := func(value, otherValue any) string {
		if encode(value) == encode(otherValue) {
			return masked
		}
		return mark
	}
	for field, content := range secret.Object {
		if slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, field) {
			continue
		}
		values, isMapping := content.(map[string]any)
		if !isMapping && content != nil {
			secret.Object[field] = markOf(content, other.Object[field])
		}
		others, _ := other.Object[field].(map[string]any)
		for key, value := range values {
			values[key] = markOf(value, others[key])
		}
	}
}

func (m Mask) hideUnshown(text string, value any) any {
	// A short number or a truth value is a setting, most often one of the server's defaults.
	if _, isText := value.(string); m.shown[text] || !isText && len(text) <= len("false") {
		return value
	}
	return masked
}

// Error hides the texts in a message, and keeps its kind and its advice.
func (m Mask) Error(err error) error {
	if err == nil {
		return nil
	}
	text := m.Replacer().Replace(err.Error())
	if text == err.Error() {
		return err
	}
	cause, next, _ := strings.Cut(text, fail.NextPrefix)
	return &fail.Error{Kind: fail.KindOf(err), Err: errors.New(cause), Next: next}
}

// Replacer hides the texts.
func (m Mask) Replacer() *strings.Replacer {
	var pairs [][2]string
	add := func(mark string, forms []string) {
		for _, form := range forms {
			form = strings.TrimSpace(form)
			if form != "" {
				pairs = append(pairs, [2]string{form, mark})
			}
		}
	}
	addParts := func(mark, secret string) {
		for _, part := range redact.Parts(secret) {
			add(mark, redact.Forms(part))
		}
	}
	for i, secret := range slices.Concat(m.Secrets, m.Former) {
		mark := masked
		if i >= len(m.Secrets) {
			mark = maskedOld
		}
		add(mark, redact.Forms(secret))
		// A template may indent each line.
		add(mark, strings.Split(secret, "\n"))
		addParts(mark, secret)
	}
	for _, secret := range m.Elsewhere {
		addParts(masked, secret)
	}
	slices.SortStableFunc(pairs, func(a, b [2]string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	var flat []string
	for _, pair := range pairs {
		flat = append(flat, pair[:]...)
	}
	return strings.NewReplacer(flat...)
}

// Values renders a chart's values, which it changes.
func (m Mask) Values(values map[string]any) string { return encode(hide(values, m.Replacer())) }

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
		text := scalarText(v)
		if replacer.Replace(text) != text {
			return replacer.Replace(text)
		}
	}
	return value
}

// MapScalars replaces, in place, each scalar in the value by what change returns.
func MapScalars(value any, change func(text string, value any) any) any {
	switch v := value.(type) {
	case map[string]any:
		for key := range v {
			v[key] = MapScalars(v[key], change)
		}
	case []any:
		for i := range v {
			v[i] = MapScalars(v[i], change)
		}
	case nil:
	default:
		return change(scalarText(v), v)
	}
	return value
}

// scalarText spells a number out, since a template that does not quote a secret may make a number of it.
func scalarText(value any) string {
	if number, isNumber := value.(float64); isNumber {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// stable copies an object without the fields that change by themselves.
func stable(object Object) Object {
	object = object.DeepCopy()
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "creationTimestamp", "uid"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	// kubectl's would repeat a Secret's values.
	for _, key := range []string{
		Owner, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation",
		"kubectl.kubernetes.io/last-applied-configuration",
	} {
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
