package cloudtest

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"gotest.tools/v3/assert"
)

// Spec is a cloud's OpenAPI document. A nil one checks nothing.
type Spec struct {
	basePath string
	paths    map[string]*openapi3.PathItem
}

// documents holds each parsed file by its path, since a test binary makes hundreds of fakes.
var documents sync.Map

// SpecPath returns the path of a document in shared/specs beside the repository, or "" if it is not there.
func SpecPath(t testing.TB, name string) string {
	t.Helper()
	root, err := os.Getwd()
	assert.NilError(t, err)
	for ; root != filepath.Dir(root); root = filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
	}
	path := filepath.Join(root, "..", "shared", "specs", name)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		t.Logf("%s is absent, so nothing is checked against it", path)
		return ""
	}
	return path
}

// LoadSpec returns nil for an empty path. basePath is the part of a request's path that the document's paths
// leave out: "/v1" for Hetzner, and "" for Linode, whose paths start with the version.
func LoadSpec(path, basePath string) (*Spec, error) {
	if path == "" {
		return nil, nil
	}
	load, _ := documents.LoadOrStore(path, sync.OnceValues(func() (*openapi3.T, error) {
		return openapi3.NewLoader().LoadFromFile(path)
	}))
	document, err := load.(func() (*openapi3.T, error))()
	if err != nil {
		return nil, fmt.Errorf("read the specification %s: %w", path, err)
	}
	return &Spec{basePath, document.Paths.Map()}, nil
}

// CheckRequest lists what the document would not allow, each as "METHOD PATH: problem". A key that it does not
// know is reported as `unknown key interfaces[].vpc`, so that a fake can excuse those that are newer than it.
func (s *Spec) CheckRequest(r *http.Request, body []byte) []string {
	if s == nil {
		return nil
	}
	item, variables := s.route(r.URL.Path)
	if item == nil || item.GetOperation(r.Method) == nil {
		return about(r, "", "no such operation")
	}
	operation := item.GetOperation(r.Method)
	problems := checkParameters(r, variables, slices.Concat(item.Parameters, operation.Parameters))
	switch text, declared := strings.TrimSpace(string(body)), operation.RequestBody; {
	case declared == nil && text != "" && text != "{}" && text != "null":
		problems = append(problems, "takes no body")
	case declared != nil && (text != "" || declared.Value.Required):
		problems = append(problems, checkBody(declared.Value.Content, body, true)...)
	}
	return about(r, "", problems...)
}

// CheckResponse is CheckRequest for the answer. It leaves an unknown operation to CheckRequest.
func (s *Spec) CheckResponse(r *http.Request, status int, body []byte) []string {
	if s == nil {
		return nil
	}
	item, _ := s.route(r.URL.Path)
	if item == nil || item.GetOperation(r.Method) == nil {
		return nil
	}
	responses, answer := item.GetOperation(r.Method).Responses, fmt.Sprintf(" answered %d", status)
	declared := responses.Status(status)
	if declared == nil && status >= http.StatusBadRequest {
		declared = responses.Default()
	}
	if declared == nil {
		return about(r, answer, "no such status")
	}
	return about(r, answer, checkBody(declared.Value.Content, body, false)...)
}

func about(r *http.Request, answer string, problems ...string) (lines []string) {
	for _, problem := range problems {
		lines = append(lines, r.Method+" "+r.URL.Path+answer+": "+problem)
	}
	return lines
}

// route prefers the path with the fewest variables, so that /servers/actions is not a server.
func (s *Spec) route(path string) (best *openapi3.PathItem, variables map[string]string) {
	path, inside := strings.CutPrefix(path, s.basePath)
	if !inside {
		return nil, nil
	}
	for template, item := range s.paths {
		if found, ok := match(template, path); ok && (best == nil || len(found) < len(variables)) {
			best, variables = item, found
		}
	}
	return best, variables
}

func match(template, path string) (variables map[string]string, ok bool) {
	if strings.Count(template, "/") != strings.Count(path, "/") {
		return nil, false
	}
	variables = map[string]string{}
	for want := range strings.SplitSeq(template, "/") {
		var have string
		have, path, _ = strings.Cut(path, "/")
		if strings.HasPrefix(want, "{") {
			variables[strings.Trim(want, "{}")] = have
		} else if want != have {
			return nil, false
		}
	}
	return variables, true
}

// checkParameters leaves headers out, since kin-openapi cannot read one that holds JSON.
func checkParameters(r *http.Request, variables map[string]string, declared openapi3.Parameters) (problems []string) {
	input := &openapi3filter.RequestValidationInput{
		Request: r, PathParams: variables, Options: &openapi3filter.Options{SkipSettingDefaults: true},
	}
	for _, parameter := range declared {
		if parameter.Value.In == openapi3.ParameterInHeader {
			continue
		}
		if err := openapi3filter.ValidateParameter(r.Context(), input, parameter.Value); err != nil {
			line, _, _ := strings.Cut(err.Error(), "\n")
			problems = append(problems, line)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.URL.Query())) {
		if declared.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			problems = append(problems, "unknown parameter "+name)
		}
	}
	return problems
}
