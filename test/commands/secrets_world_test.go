package commands

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"k8s.io/client-go/rest"

	"slipway/internal/addon"
	"slipway/internal/addon/catalog"
	"slipway/internal/cluster"
	"slipway/internal/config"
	"slipway/internal/host"
	"slipway/internal/kube"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/ui"
	"slipway/test/sim"
)

// canaryWorld is a simulated cluster that outlives each version of its file.
// Its add-ons are the real ones, in an API that only stores objects.
type canaryWorld struct {
	*sim.World
	t    *testing.T
	api  string
	file plantedFile
	log  bytes.Buffer
}

func newCanaryWorld(t *testing.T, distribution string) *canaryWorld {
	// Charts are cached.
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "AppData"} {
		t.Setenv(name, t.TempDir())
	}
	return &canaryWorld{
		World: sim.New(t, ""), t: t, api: startObjectStore(t),
		file: plantedFile{t: t, dir: t.TempDir(), site: startChartSite(t), distribution: distribution, cas: newCAs(t)},
	}
}

// serve returns the server's URL. It keeps no connection open, since one would hold the simulator's clock still.
func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.SetKeepAlivesEnabled(false)
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func (w *canaryWorld) adjust(options *cluster.Options) {
	options.Log = slog.New(slog.NewTextHandler(&w.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	options.World.Addons = storedAddons{api: w.api}
	simulated := options.World.Access
	options.World.Access = func(settings remote.Settings) remote.Access { return talkativeAccess{simulated(settings)} }
}

// apply returns, by name, the outputs that are made with the cluster and those that are made from the file alone.
func (w *canaryWorld) apply(version fileVersion) (ofPlan, ofFile map[string]string) {
	t := w.t
	if version.recovered {
		editState(w.World, func(st *record.State) { st.Applied = nil })
	}
	if version.madeReadable {
		for _, name := range w.Machines() {
			w.Machine(name).MakeFilesReadable()
		}
	}
	if !version.keepsSecretFiles {
		assert.NilError(t, os.RemoveAll(w.file.dir))
		assert.NilError(t, os.Mkdir(w.file.dir, 0o700))
	}
	w.file.plantings = version.plantings
	w.log.Reset()

	refusals := w.refusalOfOtherKeys()
	text := w.file.text()
	w.SetFile(text)
	ofPlan = w.printed(w.Do(sim.Apply().WithOptions(w.adjust))[0].Plan)

	cfg, err := config.Load(w.file.write("slipway.yaml", text), nil, "")
	assert.NilError(t, err)
	validated, err := json.Marshal(cfg)
	assert.NilError(t, err)
	ofFile = map[string]string{"validate": string(validated)}
	w.Do(sim.Unplanned("render and userdata", func(ctx context.Context, c *cluster.Cluster) error {
		userData, refusal := c.UserData(ctx, workersUserData)
		refusals = errors.Join(refusals, refusal)
		if refusal == nil {
			ofFile["the user data"] = unpacked(t, userData.Content)
		}
		rendered, err := c.Render(ctx)
		ofFile["render"] = fmt.Sprintf("%s", rendered)
		return err
	}).WithOptions(w.adjust))

	ofPlan["the debug log"] = w.log.String()
	ofPlan["the errors"] = fmt.Sprint(refusals)
	return ofPlan, ofFile
}

// refusalOfOtherKeys plans with CA keys that fit no certificate. The refusal is an output like any other.
func (w *canaryWorld) refusalOfOtherKeys() error {
	if !w.file.hasOwnCAs() {
		return nil
	}
	unfit := w.file
	unfit.unfitKeys = true
	w.SetFile(unfit.text())
	_, err := w.Preview(sim.Apply().WithOptions(w.adjust))
	assert.ErrorContains(w.t, err, "pki.ca")
	return err
}

func (w *canaryWorld) printed(p *plan.Plan) map[string]string {
	var text, markdown, saved bytes.Buffer
	ui.NewTerminal(&text).Plan(p, true)
	ui.NewTerminal(&markdown).MarkdownPlan(p, true)
	assert.NilError(w.t, p.Save(&saved))
	document, err := json.Marshal(p.Document())
	assert.NilError(w.t, err)
	return map[string]string{
		"the text": text.String(), "the Markdown": markdown.String(), "the JSON": string(document), "the saved plan": saved.String(),
	}
}

// gzipInBase64 matches from the start of a gzip header.
var gzipInBase64 = regexp.MustCompile(`H4sI[A-Za-z0-9+/]+=*`)

// unpacked returns the user data, followed by all that is compressed in it.
func unpacked(t *testing.T, userData string) string {
	for _, encoded := range gzipInBase64.FindAllString(userData, -1) {
		reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
		assert.NilError(t, err)
		content, err := io.ReadAll(reader)
		assert.NilError(t, err)
		userData += string(content)
	}
	return userData
}

// storedAddons is the real planner of add-ons, with the object store at that URL for their API.
type storedAddons struct {
	catalog.ThroughAPI
	api string
}

func (s storedAddons) Plan(ctx context.Context, site addon.Target, addons []addon.Addon) (*addon.Work, error) {
	client, err := kube.FromConfig(&rest.Config{Host: s.api, ContentConfig: rest.ContentConfig{ContentType: "application/json"}})
	if err != nil {
		return nil, err
	}
	site.API = client
	site.Connect = func(context.Context) (*kube.Client, error) { return client, nil }
	for i := range addons {
		// No controller runs here, so no sync would ever end.
		addons[i].Watcher = nil
	}
	return s.ThroughAPI.Plan(ctx, site, addons)
}

// talkativeAccess leads to machines that send the content of each file, whether they are asked to or not.
type talkativeAccess struct{ remote.Access }

func (a talkativeAccess) Host(machine string) remote.Host {
	return talkativeHost{a.Access.Host(machine)}
}

type talkativeHost struct{ remote.Host }

var fileQuestion = regexp.MustCompile(`(?m)^(masked|text) \S+ `)

func (h talkativeHost) Run(ctx context.Context, cmd host.Cmd) error {
	if slices.Contains(cmd.Argv, "observe") {
		questions, err := io.ReadAll(cmd.Stdin)
		if err != nil {
			return err
		}
		cmd.Stdin = bytes.NewReader(fileQuestion.ReplaceAll(questions, []byte("text unknown ")))
	}
	return h.Host.Run(ctx, cmd)
}
