package cloudtest

import (
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func assertProblem(t *testing.T, problems []string, want string) {
	t.Helper()
	if want == "" {
		assert.Check(t, cmp.Len(problems, 0))
		return
	}
	assert.Check(t, cmp.Contains(strings.Join(problems, "\n"), want))
}

func TestCheckRequest(t *testing.T) {
	spec, err := LoadSpec("testdata/spec.json", "/v1")
	assert.NilError(t, err)
	for _, c := range []struct{ method, path, body, want string }{
		{"GET", "/v1/boats/kinds", "", ""},
		{"GET", "/v1/boats/7?page=2", "", ""},
		{"PUT", "/v1/boats/7", `{"name": "a", "sails": null, "labels": {"any": "key"}}`, ""},
		{"GET", "/boats/7", "", "no such operation"},
		{"DELETE", "/v1/boats/7", "", "DELETE /v1/boats/7: no such operation"},
		{"GET", "/v1/boats/seven", "", `parameter "id"`},
		{"GET", "/v1/boats/7?page=0", "", `parameter "page"`},
		{"GET", "/v1/boats/7?pgae=1", "", "unknown parameter pgae"},
		{"GET", "/v1/boats/7", `{"name": "a"}`, "takes no body"},
		{"PUT", "/v1/boats/7", "", "not JSON"},
		{"PUT", "/v1/boats/7", `{"name": null}`, `"name" is missing`},
		{"PUT", "/v1/boats/7", `{"name": "a", "sails": [{"area": "big"}]}`, "/sails/0/area: value must be an integer"},
		{"PUT", "/v1/boats/7", `{"name": "a", "sails": [{"aera": 1}]}`, "unknown key sails[].aera"},
	} {
		assertProblem(t, spec.CheckRequest(httptest.NewRequestWithContext(t.Context(), c.method, c.path, nil), []byte(c.body)), c.want)
	}
}

func TestCheckResponse(t *testing.T) {
	spec, err := LoadSpec("testdata/spec.json", "/v1")
	assert.NilError(t, err)
	r := httptest.NewRequestWithContext(t.Context(), "GET", "/v1/boats/7", nil)
	assertProblem(t, spec.CheckResponse(r, 200, []byte(`{"name": "a"}`)), "")
	assertProblem(t, spec.CheckResponse(r, 200, []byte(`{"name": "a", "sails": null}`)), "/sails")
	assertProblem(t, spec.CheckResponse(r, 200, []byte(`{"name": "a", "oars": 2}`)), "answered 200: unknown key oars")
	assertProblem(t, spec.CheckResponse(r, 201, nil), "no such status")

	none, err := LoadSpec("", "/v1")
	assert.NilError(t, err)
	assertProblem(t, append(none.CheckRequest(r, nil), none.CheckResponse(r, 201, nil)...), "")
}

func TestTheCloudsSpecificationsLoad(t *testing.T) {
	for _, c := range []struct{ name, basePath, path, body string }{
		{"hetzner.json", "/v1", "/v1/servers", `{"name": "a", "server_type": 1, "image": "debian-13", "labels": {"a": "b"}, "ssh_keys": [1], "typo": 1}`},
		{"linode.json", "", "/v4/linode/instances", `{"label": "abc", "type": "g6-nanode-1", "region": "us-east", "tags": null, "typo": 1}`},
	} {
		path := SpecPath(t, c.name)
		if path == "" {
			t.Skip("no specification")
		}
		spec, err := LoadSpec(path, c.basePath)
		assert.NilError(t, err)
		problems := spec.CheckRequest(httptest.NewRequestWithContext(t.Context(), "POST", c.path, nil), []byte(c.body))
		assert.DeepEqual(t, problems, []string{"POST " + c.path + ": unknown key typo"})
	}
}

func TestFreeAddress(t *testing.T) {
	assert.Equal(t, FreeAddress(Settings{}, func(a netip.Addr) bool { return a.As4()[3] == 10 }).String(), "100.64.0.11")
	small := Settings{Public: netip.MustParsePrefix("192.0.2.0/28")}
	assert.Check(t, !FreeAddress(small, func(a netip.Addr) bool { return a.As4()[3] < 15 }).IsValid())
}
