package plan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/golden"

	"slipway/internal/fail"
)

func sample() *Plan {
	return &Plan{Cluster: "demo", Basis: "file-1", Warnings: []string{"the CA expires in 20 days"}, Steps: []Step{
		{ID: "pki", Summary: "issue <certificates>", Changes: []Change{{Action: Create, Subject: "ca.key", Basis: "hidden"}}},
		{ID: "network", Summary: "not UTF-8: \xff\xfe"},
		{
			ID: "node/cp-1/etcd", Node: "cp-1", Summary: "reconfigure etcd", After: []string{"pki", "network"}, Disruption: "etcd restarts",
			Changes: []Change{{Action: Update, Subject: "/etc/etcd.yaml", Detail: "mode 0600", Diff: Diff("a\n", "b\n")}},
		},
	}}
}

func save(t *testing.T, p *Plan) string {
	t.Helper()
	var out bytes.Buffer
	assert.NilError(t, p.Save(&out))
	return out.String()
}

func read(t *testing.T, text string) *Document {
	t.Helper()
	doc, err := ReadSaved(strings.NewReader(text))
	assert.NilError(t, err)
	return doc
}

func TestSave(t *testing.T) {
	golden.Assert(t, save(t, sample()), "saved.json")
	empty := &Plan{Cluster: "demo"}
	golden.Assert(t, save(t, empty), "empty.json")
	assert.NilError(t, empty.Matches(read(t, save(t, empty))))
}

func TestWarningsAndOrderDoNotMakeAPlanStale(t *testing.T) {
	p := sample()
	p.Warnings = nil
	slices.Reverse(p.Steps[2].After)
	slices.Reverse(p.Steps)
	assert.NilError(t, p.Matches(read(t, save(t, sample()))))
}

func TestStalePlansAreRefused(t *testing.T) {
	saved := read(t, save(t, sample()))
	for _, c := range []struct {
		want   string
		change func(*Plan)
	}{
		{`for cluster "demo", not "other"`, func(p *Plan) { p.Cluster = "other" }},
		{"the file or the state has changed", func(p *Plan) { p.Basis = "file-2" }},
		{"the file or the state has changed", func(p *Plan) { p.Steps[0].Changes[0].Basis = "other" }},
		{"steps added: net\n  steps gone: network\n", func(p *Plan) { p.Steps[1].ID = "net" }},
		{"steps changed: node/cp-1/etcd\n", func(p *Plan) { p.Steps[2].After = nil }},
		{"steps changed: node/cp-1/etcd\n", func(p *Plan) { p.Steps[2].Disruption = "" }},
		{"steps changed: node/cp-1/etcd\n", func(p *Plan) { p.Steps[2].Changes[0].Diff = Diff("a\n", "c\n") }},
		{"steps added: 0, 1, 2, 3, 4 and 3 more\n", func(p *Plan) {
			for i := range 8 {
				p.Add(step(fmt.Sprint(i)))
			}
		}},
	} {
		p := sample()
		c.change(p)
		err := p.Matches(saved)
		assert.ErrorContains(t, err, c.want)
		assert.Equal(t, fail.KindOf(err), fail.Refused)
		assert.Check(t, fail.HasNext(err))
		assert.Check(t, p.Document().Fingerprint != saved.Fingerprint, c.want)
	}
}

func TestEditedFilesAreRefused(t *testing.T) {
	for _, edit := range []func(*Document){
		func(d *Document) { d.Steps[2].Changes[0].Action = Verify },
		func(d *Document) { d.Steps[0].Summary = "do nothing" },
		func(d *Document) { d.Steps = d.Steps[:2] },
		func(d *Document) { d.Steps = append(d.Steps, d.Steps[0]) },
		func(d *Document) { d.Changes = false },
	} {
		doc := read(t, save(t, sample()))
		edit(doc)
		assert.ErrorContains(t, sample().Matches(doc), "was edited")
	}
}

func TestReadSavedRejectsOtherFiles(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"", "not a saved plan"},
		{"name: demo", "not a saved plan"},
		{save(t, sample()) + "{}", "not a saved plan"},
		{`{"format": 1}`, "it needs format, cluster"},
		{`{"steps": {}, "format": 2}`, "has format 2"},
		{strings.Repeat(" ", maxSavedMiB<<20+1), "larger than 64 MiB"},
	} {
		_, err := ReadSaved(strings.NewReader(c.text))
		assert.ErrorContains(t, err, c.want)
		assert.Equal(t, fail.KindOf(err), fail.Invalid)
	}
}
