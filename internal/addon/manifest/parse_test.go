package manifest

import (
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"slipway/internal/kubeobj"
)

const secretHead = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n"

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func mustParse(t assert.TestingT, text string) []kubeobj.Object {
	objects, err := Parse([]byte(text))
	assert.NilError(t, err, text)
	return objects
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func utf16(t assert.TestingT, order unicode.Endianness, text string) string {
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	assert.NilError(t, err)
	return encoded
}

func TestSpellingsOfTheSameObjects(t *testing.T) {
	a, b := configMap("a")+"data:\n  text: |\n    é/😀\n    ---\n", configMap("b")
	const (
		jsonA = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"text": "é/😀\n---\n"}}`
		jsonB = "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"ConfigMap\",\n\t\"metadata\": {\"name\": \"b\"}\n}"
		list  = `{"apiVersion": "v1", "kind": "List", "items": [` + jsonA + "," + jsonB + "]}"
	)
	plain := a + "---\n" + b
	want := mustParse(t, plain)
	assert.Assert(t, cmp.Len(want, 2))
	assert.DeepEqual(t, want[0].Object["data"], map[string]any{"text": "é/😀\n---\n"})
	for name, text := range map[string]string{
		"CRLF":             crlf(plain),
		"BOM":              "\uFEFF---\n" + plain,
		"UTF-16LE":         utf16(t, unicode.LittleEndian, crlf(plain)),
		"UTF-16BE":         utf16(t, unicode.BigEndian, plain),
		"no last newline":  strings.TrimSpace(plain),
		"separators":       "---\n# nothing\n---\n" + a + "--- # next\n---  \n" + b + "---",
		"end markers":      a + "...\n---\n" + b + "...\n",
		"JSON documents":   jsonA + " # a\n---\n" + jsonB,
		"JSON from jq":     jsonA + "\n" + jsonB + "\n",
		"JSON after ---":   "---\n" + jsonA + jsonB,
		"JSON's escapes":   strings.Replace(list, "é/😀", `\u00e9\/\ud83d\ude00`, 1),
		"List":             list,
		"list of one kind": strings.Replace(list, "List", "ConfigMapList", 1),
		"nested lists":     "apiVersion: v1\nkind: List\nitems: [" + list + ", {apiVersion: v1, kind: List}]",
	} {
		t.Run(name, func(t *testing.T) { assert.DeepEqual(t, mustParse(t, text), want) })
	}
}

func TestObjectsTakeTheFormThatIsApplied(t *testing.T) {
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}, "
	const custom = "{apiVersion: example.com/v1, kind: AllowList, metadata: {name: a}, items: [one], size: 9007199254740993}"
	for given, want := range map[string]string{
		configMap("a") + "  uid: u\n  resourceVersion: '1'\n  annotations: {slipway/owner: u, a: b}\nstatus: {}": configMap("a") + "  annotations: {a: b}",
		secretHead + "data: {a: YQ==, b: YQ==}\nstringData: {b: b}":                                              secretHead + "data: {a: YQ==, b: Yg==}",
		role + "aggregationRule: {}, rules: []}":                                                                 role + "aggregationRule: {}}",
		role + "rules: []}":                                                                                      role + "rules: []}",
		custom:                                                                                                   custom,
	} {
		untouched, err := Split([]byte(want))
		assert.NilError(t, err)
		assert.Check(t, cmp.DeepEqual(mustParse(t, given), untouched))
	}
	assert.Equal(t, mustParse(t, custom)[0].Object["size"], int64(9007199254740993))
}

func TestMistakesAreNamedAndShowNoValue(t *testing.T) {
	for text, want := range map[string]string{
		`{} {} {"password": hunter2}`:                         "it is not valid JSON",
		"password: hunter2":                                   "document 1: it is not a Kubernetes object",
		configMap("a") + "---\n- hunter2":                     "document 2: it is not a Kubernetes object",
		configMap("123"):                                      "it needs metadata.name",
		configMap("a") + "  namespace: 123":                   "put metadata.namespace in quotes",
		configMap("a") + "  labels: {on-call: yes}":           "put the value of on-call, in its labels, in quotes",
		secretHead + "data: {password: hunter2}":              "Secret a: the value of password in its data is not base64",
		secretHead + "stringData: {password: [hunter2]}":      "put the value of password, in its stringData, in quotes",
		secretHead + "stringData: hunter2":                    "its stringData must be a mapping",
		secretHead + "stringData:\n  password: @hunter2":      "line 5",
		secretHead + "stringData:\n  password: *hunter2":      "unknown anchor (masked)",
		secretHead + "stringData:\n  password: {{hunter2}}":   "invalid map key (masked)",
		secretHead + "stringData:\n  password: !!int hunter2": "cannot decode (masked)",
		secretHead + "stringData:\n  key: |\n-----hunter2":    "document separator (masked)",
	} {
		_, err := Parse([]byte(text))
		if assert.Check(t, cmp.ErrorContains(err, want), text) {
			assert.Check(t, !strings.Contains(err.Error(), "hunter2"), err)
		}
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	texts := rapid.OneOf(rapid.StringMatching(`[ -~é\n]{0,12}`), rapid.SampledFrom([]string{"---", "a\n---\nb\n", "...\n", "yes", "010", "1e3", "~"}))
	rapid.Check(t, func(t *rapid.T) {
		var want []kubeobj.Object
		var documents []string
		for _, value := range rapid.SliceOfN(texts, 1, 4).Draw(t, "values") {
			object := kubeobj.Build("v1", kubeobj.Ref{Kind: "ConfigMap", Name: "a"}, nil)
			object.Object["data"] = map[string]any{"key": value}
			encode := rapid.SampledFrom([]func(any) ([]byte, error){yaml.Marshal, json.Marshal}).Draw(t, "format")
			document, err := encode(object.Object)
			assert.NilError(t, err)
			want, documents = append(want, object), append(documents, strings.TrimSuffix(string(document), "\n")+"\n")
		}
		text := strings.Join(documents, rapid.SampledFrom([]string{"---\n", "---\n---\n", "--- # next\n"}).Draw(t, "separator"))
		saved := rapid.SampledFrom([]string{text, crlf(text), "\uFEFF" + text, utf16(t, unicode.LittleEndian, crlf(text))}).Draw(t, "file")
		assert.DeepEqual(t, mustParse(t, saved), want)
	})
}

func TestADamagedFileGivesAnErrorOrWholeObjects(t *testing.T) {
	const whole = secretHead + "stringData:\n  a: b\n---\n" + `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "b"}}]}`
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(0, len(whole)).Draw(t, "from")
		to := rapid.IntRange(from, min(from+10, len(whole))).Draw(t, "to")
		objects, err := Parse([]byte(whole[:from] + rapid.StringMatching(`[-:{}\[\]"*&!|\n\t 1]{0,3}`).Draw(t, "typed") + whole[to:]))
		assert.Assert(t, err == nil || objects == nil)
		for _, object := range objects {
			assert.Assert(t, object.GetAPIVersion() != "" && object.GetKind() != "" && object.GetName() != "", object)
		}
	})
}
