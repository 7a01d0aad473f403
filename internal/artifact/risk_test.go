package artifact

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func day(t *testing.T, date string) time.Time {
	parsed, err := time.Parse(time.DateOnly, date)
	assert.NilError(t, err)
	return parsed
}

func TestSeriesAreOrderedAndDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/artifacts.md")
	assert.NilError(t, err)
	previous := map[string]string{}
	for _, s := range knownSeries() {
		assert.Check(t, componentNamed(s.component).isExact(s.floor), s)
		assert.Check(t, Minor(s.floor) == Minor(s.newest) && !Older(s.newest, s.floor), s)
		assert.Check(t, Older(previous[s.component], s.floor), s)
		previous[s.component] = s.floor
		ends := "none named"
		if s.ends != "" {
			ends = day(t, s.ends).Format(time.DateOnly)
		}
		row := fmt.Sprintf("| `%s` | %s | %s | %s |", s.component, Minor(s.floor), s.floor, ends)
		assert.Check(t, strings.Contains(string(manual), row), "the manual lacks the row %s", row)
	}
}

func TestDefaultsAreMaintainedAndFixed(t *testing.T) {
	now := day(t, "2026-12-31")
	assert.Equal(t, Minor(Defaults(Versions{}).Kubernetes), "1.37")
	assert.Check(t, is.Len(Defaults(Versions{}).Risks(now), 0))
	for _, row := range table() {
		for _, risk := range row.Risks(now) {
			assert.Check(t, risk.Component == "kubernetes" && risk.Floor == "", risk)
		}
	}
}

func TestRisks(t *testing.T) {
	for _, test := range []struct {
		versions  Versions
		on, wants string
	}{
		{Versions{Kubernetes: "1.34.3"}, "2026-10-27", ""},
		{Versions{Kubernetes: "1.34.3"}, "2026-10-28", "Kubernetes 1.34.3 reached its end of life on 2026-10-27"},
		{Versions{Kubernetes: "1.34.10+rke2r1"}, "2026-10-28", "Kubernetes 1.34.10+rke2r1 reached its end of life on 2026-10-27"},
		{Versions{Kubernetes: "1.33.3"}, "2026-01-01", "Kubernetes 1.33.3 is below the security floor of 1.33.4"},
		{Versions{Containerd: "2.1.5"}, "2026-12-31", "containerd 2.1.5 is below the security floor of 2.1.9 and reached its end of life on 2026-07-03"},
		{Versions{Containerd: "2.3.4"}, "2026-12-31", "containerd 2.3.4 is below the security floor of 2.3.9"},
		{Versions{Containerd: "2.3.10"}, "2026-12-31", ""},
		{Versions{Containerd: "2.9.0"}, "2030-01-01", ""},
		{Versions{Runc: "1.1.5"}, "2026-12-31", "runc 1.1.5 is below the security floor of 1.3.7"},
		{Versions{CNI: "1.10.0", Crictl: "1.20.0"}, "2030-01-01", ""},
	} {
		got := strings.Trim(fmt.Sprint(test.versions.Risks(day(t, test.on))), "[]")
		assert.Check(t, is.Equal(got, test.wants))
	}
}

func TestFixTakesTheSafestRelease(t *testing.T) {
	now := day(t, "2026-12-31")
	for _, test := range []struct{ component, version, candidates, want string }{
		{"containerd", "2.1.5", "2.0.15 2.1.9 2.3.9 2.4.0", "2.3.9"},
		{"containerd", "2.1.5", "2.0.15 2.1.9", "2.1.9"},
		{"containerd", "2.1.5", "2.0.15 2.2.1", ""},
		{"containerd", "2.1.9", "2.2.10", ""},
		{"etcd", "3.5.16", "3.5.33 3.5.37 3.6.18", "3.5.37"},
		{"etcd", "3.5.16", "3.6.18", ""},
		{"kubernetes", "1.34.3", "1.34.12 1.35.12", ""},
		{"kubernetes", "1.33.1", "1.33.13 1.35.12", "1.33.13"},
	} {
		got := riskOf(test.component, test.version, now).Fix(strings.Fields(test.candidates), now)
		assert.Check(t, is.Equal(got, test.want), test)
	}
}

func TestABundleOffersOnlyReleasesThatItHoldsWhole(t *testing.T) {
	dir, old := t.TempDir(), Defaults(Versions{Containerd: "2.1.5"})
	writeBundle(t, dir, old, old.With("containerd", "2.3.9"))
	assert.NilError(t, AddToBundle(dir, Ref{"containerd", "2.4.3", "amd64"}, strings.NewReader("without its shim")))
	b, err := OpenBundle(dir)
	assert.NilError(t, err)
	assert.DeepEqual(t, Candidates(b, nil, old, "containerd"), []string{"2.1.5", "2.3.9"})
}

func TestFallbackDownloadsOnlyWhatTheBundleLacks(t *testing.T) {
	u := newUpstream(t)
	old := published().With("runc", "1.1.5")
	source := Fallback{writeBundle(t, t.TempDir(), old), downloads(u.URL, t.TempDir())}
	// Upstream has only the newer one.
	for _, ref := range []Ref{old.Ref("runc", "amd64"), published().Ref("runc", "amd64")} {
		assert.NilError(t, source.Check(t.Context(), ref))
		assertFetches(t, source, ref)
	}
	assert.Check(t, is.Contains(Candidates(source, nil, old, "runc"), Defaults(Versions{}).Runc))
}
