package cli

import (
	"encoding"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/golden"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/kube"
	"slipway/internal/ops/join"
	"slipway/internal/plan"
	"slipway/internal/rehearsal"
	"slipway/internal/report"
	"slipway/internal/state"
)

const jsonPage = "../../docs/json.md"

// shape is the type that a section of the page describes. files are those in which a command reports it.
type shape struct {
	of    reflect.Type
	files []string
}

func shapeOf[T any](files ...string) shape { return shape{reflect.TypeFor[T](), files} }

// shapes has them by their headings.
func shapes() map[string]shape {
	return map[string]shape{
		"Error":        shapeOf[failure](),
		"Plan":         shapeOf[plan.Document]("plan.go"),
		"Run":          shapeOf[runResult]("run.go"),
		"Status":       shapeOf[report.Status]("status.go"),
		"Checks":       shapeOf[checkResult]("check.go"),
		"Check":        shapeOf[kube.Result](),
		"Outputs":      shapeOf[report.Outputs]("output.go"),
		"Machine":      shapeOf[report.NodeOutput](),
		"Certificate":  shapeOf[report.Certificate]("certs.go"),
		"Backup":       shapeOf[backupResult]("backup.go"),
		"Shown backup": shapeOf[shownBackup]("backup_show.go"),
		"Rehearsal":    shapeOf[rehearsal.Report]("rehearse.go"),
		"Validation":   shapeOf[validateResult]("file.go"),
		"Join token":   shapeOf[join.Token]("join.go"),
		"User data":    shapeOf[join.UserData]("join.go"),
		"Tunnel":       shapeOf[openTunnel]("tunnel.go"),
		"Lock":         shapeOf[unlockResult]("unlock.go"),
		"Identity":     shapeOf[state.PublicIdentity]("identity.go"),
		"Bundle":       shapeOf[bundleResult]("bundle.go"),
		"Files":        shapeOf[filesResult]("render.go"),
		"Path":         shapeOf[pathResult]("logs.go", "init.go", "kubeconfig.go"),
		"Version":      shapeOf[versionResult]("version.go"),
		"Versions":     shapeOf[artifact.Versions](),
	}
}

const fieldsHead = "| Field | Type | Meaning |\n|---|---|---|\n"

var (
	fieldsTable = regexp.MustCompile(regexp.QuoteMeta(fieldsHead) + `(?:\|.*\n)*`)
	fieldsRow   = regexp.MustCompile("(?m)^\\| `(.+?)` \\| .+? \\| (.*?) ?\\|$")
)

// TestTheJSONPageHasEveryField compares each table with its type. With -update it writes the rows, and keeps their meanings.
func TestTheJSONPageHasEveryField(t *testing.T) {
	page, err := os.ReadFile(jsonPage)
	assert.NilError(t, err)
	undescribed := shapes()
	sections := strings.Split(string(page), "\n## ")
	for i, section := range sections {
		heading, _, _ := strings.Cut(section, "\n")
		sections[i] = fieldsTable.ReplaceAllStringFunc(section, func(table string) string {
			described, known := undescribed[heading]
			assert.Assert(t, known, "no type has the section %s", heading)
			delete(undescribed, heading)
			return tableOf(t, heading, described.of, table)
		})
	}
	assert.Check(t, cmp.Len(slices.Collect(maps.Keys(undescribed)), 0), "these have no table")
	path, err := filepath.Abs(jsonPage)
	assert.NilError(t, err)
	golden.Assert(t, strings.Join(sections, "\n## "), path)
}

func tableOf(t *testing.T, heading string, of reflect.Type, old string) string {
	meanings := map[string]string{}
	for _, row := range fieldsRow.FindAllStringSubmatch(old, -1) {
		meanings[row[1]] = row[2]
	}
	table := fieldsHead
	for _, f := range fieldsOf(of, "") {
		if meanings[f.path] == "" {
			t.Errorf("docs/json.md does not say what %s of %s means; -update adds its row", f.path, heading)
		}
		table += fmt.Sprintf("| `%s` | %s | %s |\n", f.path, f.kind, meanings[f.path])
	}
	return table
}

type jsonField struct{ path, kind string }

// fieldsOf lists a struct's fields as encoding/json writes them, each followed by its own.
func fieldsOf(of reflect.Type, prefix string) (fields []jsonField) {
	for field := range of.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "-" || !field.IsExported() && !field.Anonymous:
			continue
		case field.Anonymous && name == "":
			fields = append(fields, fieldsOf(field.Type, prefix)...)
			continue
		case name == "":
			name = field.Name
		}
		kind, inner := describeType(field.Type, prefix+name)
		if strings.Contains(options, "omit") {
			kind += ", optional"
		} else if field.Type.Kind() == reflect.Pointer {
			kind += " or null"
		}
		fields = slices.Concat(fields, []jsonField{{prefix + name, kind}}, inner)
	}
	return fields
}

// describeType links to a type that has a section of its own, and returns the fields of any other struct.
func describeType(of reflect.Type, path string) (string, []jsonField) {
	for heading, described := range shapes() {
		if described.of == of {
			return fmt.Sprintf("[%s](#%s)", heading, strings.ReplaceAll(strings.ToLower(heading), " ", "-")), nil
		}
	}
	switch kind := of.Kind(); {
	case kind == reflect.Pointer:
		return describeType(of.Elem(), path)
	case of == reflect.TypeFor[time.Time]():
		return "time", nil
	case of == reflect.TypeFor[config.Cluster]():
		return "object", nil
	case kind == reflect.String || of.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return "string", nil
	case kind == reflect.Bool:
		return "boolean", nil
	case kind == reflect.Struct:
		return "object", fieldsOf(of, path+".")
	case kind == reflect.Slice:
		element, fields := describeType(of.Elem(), path+"[]")
		return "list: " + element, fields
	case kind == reflect.Map:
		element, fields := describeType(of.Elem(), path+".NAME")
		return "map: " + element, fields
	}
	return "number", nil
}

func TestTheJSONPageHasEveryCommand(t *testing.T) {
	page, err := os.ReadFile(jsonPage)
	assert.NilError(t, err)
	_, index, _ := strings.Cut(string(page), "\n## Commands\n")
	index, _, _ = strings.Cut(index, "\n## ")
	for _, line := range CommandLines() {
		assert.Check(t, regexp.MustCompile("`"+line+"[` ]").MatchString(index), "docs/json.md lacks %s", line)
	}

	var described []string
	for _, each := range shapes() {
		described = append(described, each.files...)
	}
	sources, _ := filepath.Glob("*.go")
	for _, name := range sources {
		source, err := os.ReadFile(name)
		assert.NilError(t, err)
		reports := strings.Contains(string(source), "a.report(") && !strings.HasSuffix(name, "_test.go")
		assert.Check(t, reports == slices.Contains(described, name), "shapes must list %s if, and only if, it reports a result", name)
	}
}
