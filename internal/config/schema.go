package config

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"sync"

	"github.com/invopop/jsonschema"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	logsv1 "k8s.io/component-base/logs/api/v1"
)

// The formats of text that the walk checks.
const (
	formatRange    = "cidr"
	formatAddress  = "ipv4"
	formatDuration = "go-duration"
	formatTaint    = "taint"
	formatQuantity = "quantity"
	formatPorts    = "ports"
	formatTime     = "date-time"
)

// secretTitle marks the schema of a Secret, whose value no message may show.
const secretTitle = "Secret"

// Schema returns the file's JSON Schema.
func Schema() ([]byte, error) {
	out, err := json.MarshalIndent(fileSchema(), "", "  ")
	if err != nil {
		return nil, err
	}
	return append(out, '\n'), nil
}

// fileSchema is made once, since reflection costs more than parsing most files. Nothing may edit it.
var fileSchema = sync.OnceValue(func() *jsonschema.Schema {
	s := schemaOf(Cluster{})
	s.Version, s.Title = jsonschema.Version, "slipway cluster file"
	return s
})

func schemaOf(v any) *jsonschema.Schema {
	reflector := jsonschema.Reflector{Anonymous: true, DoNotReference: true, RequiredFromJSONSchemaTags: true, Mapper: writtenForm}
	s := reflector.Reflect(v)
	s.Version = ""
	return s
}

// writtenForm describes the types that are not written the way Go lays them out.
func writtenForm(t reflect.Type) *jsonschema.Schema {
	text := func(format string) *jsonschema.Schema { return &jsonschema.Schema{Type: "string", Format: format} }
	switch t {
	case reflect.TypeFor[netip.Prefix]():
		return text(formatRange)
	case reflect.TypeFor[netip.Addr]():
		return text(formatAddress)
	case reflect.TypeFor[Ports]():
		return &jsonschema.Schema{Format: formatPorts, OneOf: []*jsonschema.Schema{{Type: "string"}, {Type: "integer"}}}
	case reflect.TypeFor[Taint]():
		return text(formatTaint)
	case reflect.TypeFor[Duration](), reflect.TypeFor[metav1.Duration](), reflect.TypeFor[logsv1.TimeOrMetaDuration]():
		return text(formatDuration)
	case reflect.TypeFor[resource.Quantity](), reflect.TypeFor[resource.QuantityValue]():
		return text(formatQuantity)
	case reflect.TypeFor[metav1.Time]():
		return text(formatTime)
	case reflect.TypeFor[int32]():
		return &jsonschema.Schema{Type: "integer", Minimum: "-2147483648", Maximum: "2147483647"}
	case reflect.TypeFor[logsv1.VerbosityLevel]():
		return &jsonschema.Schema{Type: "integer", Minimum: "0", Maximum: "2147483647"}
	}
	return nil
}

// JSONSchemaExtend asks for exactly one provider.
func (Provider) JSONSchemaExtend(s *jsonschema.Schema) { exactlyOneKey(s) }

// JSONSchemaExtend asks for exactly one source.
func (Secret) JSONSchemaExtend(s *jsonschema.Schema) {
	s.Title = secretTitle
	exactlyOneKey(s)
}

// JSONSchemaExtend asks for exactly one source.
func (PublicKey) JSONSchemaExtend(s *jsonschema.Schema) { exactlyOneKey(s) }

// JSONSchemaExtend lets editors accept any scalar as a flag's value.
func (Args) JSONSchemaExtend(s *jsonschema.Schema) {
	s.AdditionalProperties = &jsonschema.Schema{OneOf: []*jsonschema.Schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}}}
}

func exactlyOneKey(s *jsonschema.Schema) {
	s.MinProperties, s.MaxProperties = new(uint64(1)), new(uint64(1))
}
