package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"pgregory.net/rapid"

	"slipway/internal/addon"
	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/kube"
	"slipway/internal/node"
	"slipway/internal/plan"
	"slipway/internal/ui"
	"slipway/test/leak"
)

// secretKeys lists the paths under which the type can hold a secret.
func secretKeys(prefix string, t reflect.Type) (keys []string) {
	switch {
	case t == reflect.TypeFor[config.Secret]() || t == reflect.TypeFor[config.Values]():
		return []string{strings.TrimPrefix(prefix, ".")}
	case slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()):
		return secretKeys(prefix, t.Elem())
	case t.Kind() != reflect.Struct || !strings.HasPrefix(t.PkgPath(), "slipway/"):
		return nil
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous {
			keys = append(keys, secretKeys(prefix, field.Type)...)
		} else if field.IsExported() && name != "-" {
			keys = append(keys, secretKeys(prefix+"."+name, field.Type)...)
		}
	}
	return keys
}

func TestEveryKindOfSecretGetsACanary(t *testing.T) {
	// Certificates are public, and a secret among the values of RKE2's charts is refused.
	covered := []string{"pki.ca.cert", "pki.ca.etcd.cert", "pki.ca.frontProxy.cert", "kubernetes.bundled.values"}
	for _, kind := range secretKinds {
		covered = append(covered, kind.key)
	}
	inFile := append(secretKeys("", reflect.TypeFor[config.Cluster]()), inManifest)
	assert.DeepEqual(t, slices.Sorted(slices.Values(covered)), slices.Sorted(slices.Values(inFile)))
}

// fileVersion is the file after an edit, and what else has happened since the one before was applied.
type fileVersion struct {
	plantings map[string]planting
	// recovered loses the last applied file, as a state from the control planes lacks it.
	recovered bool
	// madeReadable is a chmod by hand of every file on the nodes.
	madeReadable bool
}

// editPairs draws a file with a secret of every kind, and then two edits of it.
var editPairs = rapid.Custom(func(t *rapid.T) []fileVersion {
	first := fileVersion{plantings: map[string]planting{}}
	for _, kind := range secretKinds {
		first.plantings[kind.key] = planting{form: asSecret, value: leak.NewCanary(kind.key)}
	}
	versions := []fileVersion{first}
	for number := range 2 {
		next := fileVersion{maps.Clone(versions[number].plantings), rapid.Bool().Draw(t, "recovered"), rapid.Bool().Draw(t, "chmod")}
		for _, kind := range secretKinds {
			fresh := leak.NewCanary(fmt.Sprintf("%s of edit %d", kind.key, number+1))
			next.plantings[kind.key] = drawEdit(t, kind, next.plantings[kind.key], fresh)
		}
		versions = append(versions, next)
	}
	return versions
})

func drawEdit(t *rapid.T, kind secretKind, was planting, fresh leak.Canary) planting {
	moved := rapid.Bool().Draw(t, "moved")
	edits := []planting{
		{form: leftOut, value: was.value, moved: moved},
		{form: asSecret, value: fresh, moved: moved},
		// This leaves it alone, moves it, or makes a secret of what was in clear.
		{form: asSecret, value: was.value, moved: moved},
	}
	if kind.canBeClear {
		edits = append(edits, planting{form: inClear, value: fresh, moved: was.moved})
	}
	if kind.canBeClear && was.form == asSecret {
		edits = append(edits, planting{form: inClear, value: was.value, moved: was.moved})
	}
	// rapid favours the first of a list, and each edit matters as much as any other.
	return rapid.Permutation(edits).Draw(t, kind.key)[len(edits)-1]
}

func TestNoOutputShowsWhatWasASecret(t *testing.T) {
	isolate(t)
	site := startChartSite(t)
	distributions := []string{"plain", "kubeadm", "rke2"}
	withUserData := 0
	for seed := range 18 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &canaryWorld{t: t, api: startObjectStore(t), nodes: map[string][]node.Service{}}
			secrets := map[leak.Canary]bool{}
			for number, version := range editPairs.Example(seed) {
				for _, p := range version.plantings {
					if p.form == asSecret {
						secrets[p.value] = true
					}
				}
				// A folder of its own, so that the secrets of the version before can no longer be read.
				file := plantedFile{t, t.TempDir(), site, distributions[seed%len(distributions)], version.plantings}
				ofPlan, ofFile := w.planAndApply(file, version)
				expectNone(t, number, ofPlan, secrets)
				// Whoever has written a secret into the file in clear has published it. Only the plan that replaces it can know.
				for _, p := range version.plantings {
					if p.form == inClear {
						delete(secrets, p.value)
					}
				}
				expectNone(t, number, ofFile, secrets)
				if ofFile["the user data"] != "" {
					withUserData++
				}
			}
		})
	}
	// User data is refused for some secrets, and then there is none to search.
	assert.Check(t, withUserData > 0, "no edit left a file that gives user data")
}

func expectNone(t *testing.T, edit int, outputs map[string]string, secrets map[leak.Canary]bool) {
	for name, text := range outputs {
		assert.Check(t, cmp.Len(leak.Find(text, slices.Collect(maps.Keys(secrets))), 0), "in %s, after %d edits", name, edit)
	}
}

func TestADiffStillShowsWhatWasNeverASecret(t *testing.T) {
	isolate(t)
	w := &canaryWorld{t: t, api: startObjectStore(t), nodes: map[string][]node.Service{}}
	site, dir := startChartSite(t), t.TempDir()
	var outputs map[string]string
	var values []leak.Canary
	for _, name := range []string{"old", "new"} {
		version := fileVersion{plantings: map[string]planting{}}
		for _, kind := range secretKinds {
			if kind.canBeClear {
				version.plantings[kind.key] = planting{form: inClear, value: leak.NewCanary(name + " " + kind.key)}
				values = append(values, version.plantings[kind.key].value)
			}
		}
		outputs, _ = w.planAndApply(plantedFile{t, dir, site, "plain", version.plantings}, version)
	}
	for _, name := range []string{"the text", "the Markdown", "the JSON", "the saved plan"} {
		assert.Check(t, cmp.Len(leak.Find(outputs[name], values), len(values)), name)
	}
}

// canaryWorld is a cluster that outlives each version of its file.
type canaryWorld struct {
	t   *testing.T
	api *kube.Client
	// nodes holds what was last written on each.
	nodes   map[string][]node.Service
	applied []byte
}

// planAndApply returns, by name, the outputs that are made with the cluster and those that are made from the file alone.
func (w *canaryWorld) planAndApply(file plantedFile, version fileVersion) (ofPlan, ofFile map[string]string) {
	t, ctx := w.t, w.t.Context()
	cfg, err := config.Load(filepath.Join(file.dir, file.write("slipway.yaml", file.text())), nil, "")
	assert.NilError(t, err)
	var log bytes.Buffer
	debug := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	c, err := Open(ctx, cfg, Options{WithoutState: true, Log: debug, Now: time.Now})
	assert.NilError(t, err)
	defer c.Close()
	c.ledger.record.UID = "uid"
	if !version.recovered {
		c.ledger.record.Applied = w.applied
	}
	w.applied = cfg.Text
	d := c.newDraft(c.sketch(), c.traits.Edition.Defaults(c.wantedVersions()))

	addons := w.planAddons(c)
	shown := &plan.Plan{Cluster: c.Name(), Steps: slices.Concat(w.planNodes(c, d, version.madeReadable), addons.Steps), Warnings: addons.Warnings}
	var text, markdown, saved bytes.Buffer
	ui.NewTerminal(&text).Plan(shown, true)
	ui.NewTerminal(&markdown).MarkdownPlan(shown, true)
	assert.NilError(t, shown.Save(&saved))
	document, err := json.Marshal(shown.Document())
	assert.NilError(t, err)
	assert.NilError(t, plan.Run(ctx, &plan.Plan{Steps: addons.Steps}, nil))

	rendered, err := c.Render(ctx)
	assert.NilError(t, err)
	invitation := newInvitation(&cfg.Pools[1], "amd64", host.Debian, kube.Token{}, nil)
	invitation.Digest = (&Cluster{source: fakeSource{}}).digestOf(ctx)
	userData, refusal := c.distro.Joining(&d.Cluster).Files(invitation)
	validated, err := json.Marshal(cfg)
	assert.NilError(t, err)

	ofPlan = map[string]string{
		"the text": text.String(), "the Markdown": markdown.String(), "the JSON": string(document), "the saved plan": saved.String(),
		"the debug log": log.String(), "the errors": fmt.Sprint(Validate(cfg, time.Now()), refusal),
	}
	ofFile = map[string]string{"render": fmt.Sprintf("%s", rendered), "validate": string(validated)}
	for _, f := range userData {
		ofFile["the user data"] += string(f.Content)
	}
	return ofPlan, ofFile
}

// planNodes compares each node with what was last written on it, and then takes the new files as written.
func (w *canaryWorld) planNodes(c *Cluster, d *draft, madeReadable bool) (steps []plan.Step) {
	p := &planner{survey: &survey{Cluster: c, draft: d}}
	for _, n := range d.Nodes {
		services, err := c.distro.Services(&d.Cluster, n)
		assert.NilError(w.t, err)
		seen, err := node.Observe(w.t.Context(), holding(w.nodes[n.Name], madeReadable), services)
		assert.NilError(w.t, err)
		for _, delta := range p.deltas(&member{Node: n}, services, seen, node.AsExpected) {
			steps = append(steps, plan.Step{ID: nodeStep(n.Name, delta.Service.Name), Node: n.Name, Changes: delta.Changes})
		}
		w.nodes[n.Name] = services
	}
	return steps
}

// holding is a machine with the services' files. It sends the content of each, whether it is asked to or not.
func holding(services []node.Service, madeReadable bool) host.Conn {
	var answer strings.Builder
	for _, s := range services {
		for _, f := range s.Files {
			if madeReadable {
				f.Mode = fs.FileMode(0o644)
			}
			fmt.Fprintf(&answer, "wrote %s %s\nmode %o:0 %[2]s\n", s.Name, f.Path, uint32(f.Mode))
			fmt.Fprintf(&answer, "digest %x %s\ncontent =%s %[2]s\n", sha256.Sum256(f.Content), f.Path, base64.StdEncoding.EncodeToString(f.Content))
		}
	}
	return report{text: answer.String()}
}

func (w *canaryWorld) planAddons(c *Cluster) *addon.Work {
	git, _, err := c.planGit(w.t.Context())
	assert.NilError(w.t, err)
	addons := c.addons("1.34.3", git)
	for i := range addons {
		// No controller runs here, so no sync would ever end.
		addons[i].Watcher = nil
	}
	site := c.site(w.api)
	site.Connect = func(context.Context) (*kube.Client, error) { return w.api, nil }
	work, err := addon.Plan(w.t.Context(), site, addons)
	assert.NilError(w.t, err)
	return work
}
