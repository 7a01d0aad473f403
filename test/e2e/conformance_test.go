//go:build e2e

package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"sigs.k8s.io/yaml"

	"slipway/test/harness"
	"slipway/test/suite"
)

var (
	conformanceFocus   = flag.String("conformance-focus", "", "run only the conformance tests whose names contain a match of this `regexp`")
	conformanceProcs   = flag.Int("conformance-procs", 14, "run `n` conformance tests at once, of those that are not serial")
	conformanceReports = flag.String("conformance-reports", "bin/test-results/conformance", "keep each distribution's log and reports under this `folder`")
)

// TestConformance runs upstream's conformance suite on one control plane and two workers with default settings.
// It passes only if every test in upstream's list has run and passed.
func TestConformance(t *testing.T) {
	eachDistribution(t, tiers{"plain": exhaustive, "kubeadm": exhaustive}, func(t *testing.T, distribution string) {
		tools := harness.Tool(t, suite.Variables[needConformance])
		listed := listedConformanceTests(t, tools)
		wanted := focused(t, listed)
		reports := emptyFolder(t, filepath.Join(*conformanceReports, distribution))

		f := harness.NewOpenFleet(t, harness.HostSpec{Name: "cp-1"}, harness.HostSpec{Name: "work-1"}, harness.HostSpec{Name: "work-2"})
		mirror := f.MirrorLayout(t, filepath.Join(tools, "images"))
		for kind, images := range mirror.Images {
			t.Logf("%s images: %s", kind, strings.Join(images, " "))
		}
		c := f.Cluster(t, f.Provider()+mirror.Registries()+`kubernetes: {distribution: `+distribution+`, version: `+kubernetes+`}
pools:
  - {name: cp, roles: [control-plane, etcd], hosts: `+harness.List(f.Hosts[0])+`}
  - {name: work, roles: [worker], hosts: `+harness.List(f.Hosts[1:]...)+`}
`)
		c.Apply(t)

		t.Logf("running %d of upstream's %d tests; the log and the reports are in %s", len(wanted), len(listed), reports)
		ginkgo := runConformance(t, c, tools, reports)
		assert.Check(t, ginkgo.Code == 0, "ginkgo exited %d%s", ginkgo.Code, ginkgo.Output())
		expectAllPassed(t, wanted, readGinkgoReport(t, filepath.Join(reports, "report.json")))
	}, needConformance)
}

// listedConformanceTests returns the names in upstream's list.
func listedConformanceTests(t *testing.T, tools string) (names []string) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(tools, "conformance.yaml"))
	assert.NilError(t, err)
	var tests []struct {
		Name string `json:"codename"`
	}
	assert.NilError(t, yaml.Unmarshal(content, &tests))
	for _, test := range tests {
		names = append(names, test.Name)
	}
	return names
}

// focused returns the names that -conformance-focus picks. There must be some.
func focused(t *testing.T, names []string) (picked []string) {
	t.Helper()
	focus, err := regexp.Compile(*conformanceFocus)
	assert.NilError(t, err)
	for _, name := range names {
		if focus.MatchString(name) {
			picked = append(picked, name)
		}
	}
	assert.Assert(t, len(picked) > 0, "no conformance test matches %q", *conformanceFocus)
	return picked
}

// emptyFolder makes the folder anew, so that no report of an earlier run is read, and returns its absolute path.
func emptyFolder(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	assert.NilError(t, err)
	assert.NilError(t, os.RemoveAll(path))
	assert.NilError(t, os.MkdirAll(path, 0o755))
	return path
}

// runConformance runs the suite once. Ginkgo starts the serial tests, one at a time, after all others have ended.
func runConformance(t *testing.T, c *harness.Cluster, tools, reports string) harness.Result {
	t.Helper()
	kubectl := c.Kubectl(t)
	return c.Run(t,
		// The output goes to a file, where it can be followed.
		"sh", "-c", `exec "$@" >"$0" 2>&1`, filepath.Join(reports, "e2e.log"),
		filepath.Join(tools, "ginkgo"),
		"--label-filter=Conformance",
		"--focus="+*conformanceFocus,
		"--procs="+strconv.Itoa(*conformanceProcs),
		"--timeout=24h", // -test.timeout is the limit, and not ginkgo's default of an hour
		"--no-color", "--silence-skips", "-v",
		"--output-dir="+reports, "--json-report=report.json",
		filepath.Join(tools, "e2e.test"), "--",
		"--kubeconfig="+c.Path(kubectl.Config),
		"--kubectl-path="+kubectl.Program,
		"--report-dir="+reports,
		"--disable-log-dump",
	)
}

// ginkgoSpec is the part of ginkgo's report on one test that matters here.
type ginkgoSpec struct {
	ContainerHierarchyTexts []string
	LeafNodeText            string
	State                   string
	Failure                 struct{ Message string }
}

// readGinkgoReport returns the tests by the names that upstream's list has for them.
func readGinkgoReport(t *testing.T, path string) map[string]ginkgoSpec {
	t.Helper()
	content, err := os.ReadFile(path)
	assert.NilError(t, err)
	specs := map[string]ginkgoSpec{}
	for _, report := range harness.Decode[[]struct{ SpecReports []ginkgoSpec }](t, string(content)) {
		for _, spec := range report.SpecReports {
			specs[strings.Join(spec.ContainerHierarchyTexts, " ")+" "+spec.LeafNodeText] = spec
		}
	}
	return specs
}

// expectAllPassed logs the counts, and fails the test for each of the names that did not pass.
func expectAllPassed(t *testing.T, names []string, specs map[string]ginkgoSpec) {
	t.Helper()
	var passed, serial, failed, notRun int
	for _, name := range names {
		spec, reported := specs[name]
		switch {
		case !reported || spec.State == "skipped" || spec.State == "pending":
			notRun++
			t.Errorf("not run: %s\n%s", name, spec.Failure.Message)
		case spec.State != "passed":
			failed++
			t.Errorf("%s: %s\n%s", spec.State, name, spec.Failure.Message)
		case strings.Contains(name, "[Serial]"):
			passed++
			serial++
		default:
			passed++
		}
	}
	t.Logf("of %d tests, %d passed (%d of them serial), %d failed and %d did not run", len(names), passed, serial, failed, notRun)
}
