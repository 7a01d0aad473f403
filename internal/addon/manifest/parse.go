// Package manifest reads Kubernetes objects from files, folders, kustomizations and URLs.
package manifest

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"slipway/internal/kubeobj"
)

const (
	maxMiB     = 32
	maxObjects = 5000
)

var errTooLarge = fmt.Errorf("an add-on may have up to %d MiB and %d objects", maxMiB, maxObjects)

// Parse reads YAML or JSON documents, and puts each object in the form in which it is applied.
func Parse(data []byte) ([]kubeobj.Object, error) {
	objects, err := Split(data)
	for _, object := range objects {
		if err := tidy(object); err != nil {
			return nil, fmt.Errorf("%s: %w", kubeobj.RefOf(object).Title(), err)
		}
	}
	return objects, err
}

// Split decodes the objects and takes lists apart. Unlike Parse, it leaves each object as it is.
func Split(data []byte) (objects []kubeobj.Object, _ error) {
	if len(data) > maxMiB<<20 {
		return nil, errTooLarge
	}
	documents := utilyaml.NewYAMLReader(bufio.NewReader(asText(data)))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		var values []any
		if err == nil {
			values, err = decode(document)
		}
		for _, value := range values {
			if err == nil && value != nil {
				objects, err = appendObject(objects, value)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, withoutValues(err))
		}
	}
}

// decode tries JSON first: YAML lacks some of its escapes, and would drop all but the first of several objects in a row.
func decode(document []byte) (values []any, err error) {
	for stream := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(document, []byte("---")))); err == nil; {
		var raw json.RawMessage
		var value any
		if err = stream.Decode(&raw); err == nil {
			err = utiljson.Unmarshal(raw, &value)
			values = append(values, value)
		}
	}
	if errors.Is(err, io.EOF) {
		return values, nil
	}
	// After one value, the rest may be YAML's, such as a comment.
	if len(values) > 1 {
		return nil, errors.New("it is not valid JSON")
	}
	var value any
	if document, err = yaml.YAMLToJSON(document); err == nil {
		err = utiljson.Unmarshal(document, &value)
	}
	return []any{value}, err
}

// quoting matches where a parser's message repeats its input, which may be a Secret's value. A plugin's settings come before the cause.
var quoting = regexp.MustCompile("(?s)(with config): `.*?\n`|(unknown anchor|(?:invalid|unsupported) map key|cannot decode|document separator|literal sources|SM or JSON patch).*")

func withoutValues(err error) error {
	if !quoting.MatchString(err.Error()) {
		return err
	}
	return errors.New(quoting.ReplaceAllString(err.Error(), "$1$2 (masked)"))
}

func asText(data []byte) io.Reader {
	return transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop))
}

func appendObject(objects []kubeobj.Object, value any) (_ []kubeobj.Object, err error) {
	fields, _ := value.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	items, _ := fields["items"].([]any)
	switch kind := object.GroupVersionKind(); {
	case len(objects) == maxObjects:
		return nil, errTooLarge
	case kind.Kind == "" || kind.Version == "":
		return nil, errors.New("it is not a Kubernetes object: it needs apiVersion and kind")
	case kind.Kind != "List" && (items == nil || object.GetName() != ""):
		return append(objects, object), nil
	}
	for _, item := range items {
		if objects, err = appendObject(objects, item); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func tidy(object kubeobj.Object) error {
	if object.GetName() == "" {
		return errors.New("it needs metadata.name, in quotes if that looks like a number; generateName cannot be applied")
	}
	namespace, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "namespace")
	if namespace != nil && namespace != object.GetNamespace() {
		return errors.New("put metadata.namespace in quotes")
	}
	for _, field := range []string{"labels", "annotations"} {
		if _, err := texts(object, "metadata", field); err != nil {
			return err
		}
	}
	// An export from a cluster has these, and they are the server's.
	for _, field := range []string{"managedFields", "resourceVersion", "generation", "creationTimestamp", "uid"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", kubeobj.Owner)
	delete(object.Object, "status")
	switch ref := kubeobj.RefOf(object); {
	case ref.Is("ClusterRole.rbac.authorization.k8s.io") && object.Object["aggregationRule"] != nil:
		// A controller fills them in, and would be undone by every apply.
		delete(object.Object, "rules")
	case ref.Is("Secret"):
		return foldStringData(object)
	}
	return nil
}

// texts reads a mapping of strings. Its error shows no value, which the server's would.
func texts(object kubeobj.Object, path ...string) (map[string]string, error) {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	mapping, isMapping := value.(map[string]any)
	if value != nil && !isMapping {
		return nil, fmt.Errorf("its %s must be a mapping", path[len(path)-1])
	}
	found := map[string]string{}
	for key, value := range mapping {
		text, isText := value.(string)
		if value != nil && !isText {
			return nil, fmt.Errorf("put the value of %s, in its %s, in quotes", key, path[len(path)-1])
		}
		found[key] = text
	}
	return found, nil
}

// foldStringData is needed because the server never removes a key that came as stringData.
func foldStringData(secret kubeobj.Object) error {
	data, dataErr := texts(secret, "data")
	plain, plainErr := texts(secret, "stringData")
	if err := errors.Join(dataErr, plainErr); err != nil {
		return err
	}
	for key, value := range data {
		if _, err := base64.StdEncoding.DecodeString(value); err != nil {
			return fmt.Errorf("the value of %s in its data is not base64; put plain text under stringData", key)
		}
	}
	delete(secret.Object, "stringData")
	if len(plain) == 0 {
		return nil
	}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return unstructured.SetNestedStringMap(secret.Object, data, "data")
}
