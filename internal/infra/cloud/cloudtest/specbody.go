package cloudtest

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

func checkBody(content openapi3.Content, body []byte, request bool) []string {
	media := content.Get("application/json")
	if media == nil || media.Schema == nil {
		return nil
	}
	var value any
	if err := json.Unmarshal(body, &value); err != nil {
		return []string{"the body is not JSON: " + err.Error()}
	}
	options := []openapi3.SchemaValidationOption{openapi3.MultiErrors(), openapi3.VisitAsResponse()}
	if request {
		// The SDKs send null for what is unset, and both clouds ignore a member that is only for reading.
		dropNulls(value)
		options = []openapi3.SchemaValidationOption{
			openapi3.MultiErrors(), openapi3.VisitAsRequest(), openapi3.DisableReadOnlyValidation(),
		}
	}
	problems := append(reasons(media.Schema.Value.VisitJSON(value, options...)), unknownKeys("", value, alternatives(media.Schema))...)
	return slices.Compact(slices.Sorted(slices.Values(problems)))
}

// reasons has one line for each error, in place of kin-openapi's dump of the schema and the value.
func reasons(err error) (lines []string) {
	if err == nil {
		return nil
	}
	if several, ok := errors.AsType[openapi3.MultiError](err); ok {
		for _, one := range several {
			lines = append(lines, reasons(one)...)
		}
		return lines
	}
	if one, ok := errors.AsType[*openapi3.SchemaError](err); ok {
		return []string{"/" + strings.Join(one.JSONPointer(), "/") + ": " + one.Reason}
	}
	return []string{err.Error()}
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, member any) bool { return member == nil })
		for _, member := range value {
			dropNulls(member)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

// alternatives returns the schema and all that it is composed of.
func alternatives(ref *openapi3.SchemaRef) []*openapi3.Schema {
	if ref == nil {
		return nil
	}
	schemas := []*openapi3.Schema{ref.Value}
	for _, part := range slices.Concat(ref.Value.AllOf, ref.Value.OneOf, ref.Value.AnyOf) {
		schemas = append(schemas, alternatives(part)...)
	}
	return schemas
}

// unknownKeys catches the misspelt keys that the documents allow. An object that declares no key takes any.
func unknownKeys(path string, value any, schemas []*openapi3.Schema) (problems []string) {
	within := func(part func(*openapi3.Schema) *openapi3.SchemaRef) (found []*openapi3.Schema) {
		for _, schema := range schemas {
			found = append(found, alternatives(part(schema))...)
		}
		return found
	}
	switch value := value.(type) {
	case []any:
		items := within(func(s *openapi3.Schema) *openapi3.SchemaRef { return s.Items })
		for _, item := range value {
			problems = append(problems, unknownKeys(path+"[]", item, items)...)
		}
	case map[string]any:
		closed := slices.ContainsFunc(schemas, func(s *openapi3.Schema) bool { return len(s.Properties) > 0 }) &&
			within(func(s *openapi3.Schema) *openapi3.SchemaRef { return s.AdditionalProperties.Schema }) == nil
		for key, member := range value {
			at := strings.TrimPrefix(path+"."+key, ".")
			declared := within(func(s *openapi3.Schema) *openapi3.SchemaRef { return s.Properties[key] })
			if closed && declared == nil {
				problems = append(problems, "unknown key "+at)
			}
			problems = append(problems, unknownKeys(at, member, declared)...)
		}
	}
	return problems
}
