package kubeobj

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"slipway/internal/fail"
	"slipway/internal/plan"
)

// served reads the fields of a flow mapping with the types that they have in a server's answer.
func served(t *testing.T, fields string) Object {
	object := &unstructured.Unstructured{}
	assert.NilError(t, utilyaml.Unmarshal([]byte("{"+fields+"}"), &object.Object))
	return object
}

func TestASecretsDiffSaysOnlyWhichKeysChange(t *testing.T) {
	const head = "apiVersion: v1, kind: Secret, "
	from := served(t, head+"metadata: {name: a, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter0}}, data: {same: hunter1, edited: hunter2, gone: hunter3}")
	to := served(t, head+"metadata: {name: a}, data: {same: hunter1, edited: hunter4}, stringData: {added: hunter5}")
	changes := Mask{}.Changes(from, to)
	assert.Assert(t, cmp.Len(changes, 1))
	assert.Equal(t, changes[0].Action, plan.Update)
	for _, line := range []string{"-  edited: (masked, old)", "+  edited: (masked, new)", "-  gone: (masked, old)", "+  added: (masked, new)", "   same: (masked)"} {
		assert.Check(t, cmp.Contains(changes[0].Diff, "\n"+line+"\n"))
	}
	shown := fmt.Sprint(changes, Mask{}.Changes(nil, to), Mask{}.YAML(from))
	assert.Check(t, !strings.Contains(shown, "hunter"), shown)
	assert.DeepEqual(t, to.Object["stringData"], map[string]any{"added": "hunter5"})
}

func TestWhatTheServerKeepsIsNoChange(t *testing.T) {
	live := served(t, "kind: Pod, status: {phase: Running}, metadata: {name: a, uid: u, generation: 2, resourceVersion: '7', managedFields: [], annotations: {slipway/owner: u}}")
	assert.Check(t, cmp.Len(Mask{}.Changes(live, served(t, "kind: Pod, metadata: {name: a}")), 0))
}

func TestSecretTextsAreHiddenInEveryForm(t *testing.T) {
	mask := Mask{Secrets: []string{"hunter2", "hunter2-longer", "line one\nline two\n", `a"b\c`, "314159", ""}, Former: []string{"bygone", "hunter2"}}
	for given, want := range map[any]string{
		"db://u:hunter2@host":        "db://u:(masked)@host",
		"hunter2-longer":             "(masked)",
		"aHVudGVyMg==":               "(masked)",
		"line one\nline two\n":       "|\n    (masked)",
		"k:\n  line one\n  line two": "|-\n    k:\n      (masked)\n      (masked)",
		`is "line one\nline two\n"`:  `is "(masked)"`,
		`is "a\"b\\c"`:               `is "(masked)"`,
		int64(314159):                "(masked)",
		"bygone":                     "(masked, old)",
		"harmless":                   "harmless",
		int64(7):                     "7",
	} {
		assert.Check(t, cmp.Equal(mask.Values(map[string]any{"list": []any{map[string]any{"v": given}}}), "list:\n- v: "+want+"\n"))
	}
}

func TestAReplacedSecretShowsAsAChange(t *testing.T) {
	const head = "apiVersion: v1, kind: ConfigMap, metadata: {name: a}, "
	changes := Mask{Secrets: []string{"hunter2"}, Former: []string{"hunter1"}}.Changes(served(t, head+"data: {v: hunter1}"), served(t, head+"data: {v: hunter2}"))
	assert.Check(t, cmp.Contains(changes[0].Diff, "-  v: (masked, old)\n+  v: (masked)\n"))
}

func TestAMaskedErrorKeepsItsKindAndAdvice(t *testing.T) {
	mask := Mask{Secrets: []string{"hunter2"}}
	err := mask.Error(fmt.Errorf("chart a: %w", fail.Refused.Errorf("%q is wrong", "hunter2").Then("replace hunter2")))
	assert.Error(t, err, "chart a: \"(masked)\" is wrong\nnext: replace (masked)")
	assert.Check(t, fail.KindOf(err) == fail.Refused && fail.HasNext(err))
	assert.Check(t, !strings.Contains(errors.Unwrap(err).Error(), "hunter2"))
	assert.ErrorIs(t, mask.Error(io.EOF), io.EOF)
	assert.NilError(t, mask.Error(nil))
}

func TestMaskHidesWhatTemplatesMakeOfASecret(t *testing.T) {
	shown := Mask{Secrets: []string{"it's a&b", "12345678"}}.Values(map[string]any{
		"json": `{"a": "it's a\u0026b"}`, "yaml": "a: 'it''s a&b'", "url": "?a=it%27s+a%26b", "number": 12345678.0, "it's a&b": true,
	})
	assert.Equal(t, shown, `(masked): true
json: '{"a": "(masked)"}'
number: (masked)
url: ?a=(masked)
yaml: 'a: ''(masked)'''
`)
}
