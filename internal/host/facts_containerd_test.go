package host

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/fs"
)

func TestContainerdsRootAndRuntimesAreRead(t *testing.T) {
	const runtimes = `
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
    root = "/not/the/top"
  [plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes."nvidia"]`
	for name, test := range map[string]struct{ config, dropIn, want string }{
		"none":                     {"version = 2\n#root = \"/off\"\n", "", ""},
		"double quotes":            {"root = \"/data/a \\\"b\\\"\" # mine\n", "", `/data/a "b"`},
		"single quotes, with CRLF": {"version = 3\r\n root='/data/a\\b'\r\n", "", `/data/a\b`},
		"a drop-in wins":           {"root = '/data'\n", "root = '/other'", "/other"},
		"a line that is not TOML":  {"root = /data\n", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := fs.NewDir(t, "containerd",
				fs.WithFile("config.toml", "# Written by slipway\n"+test.config+runtimes), fs.WithDir("conf.d", fs.WithFile("own.toml", test.dropIn)))
			script := strings.ReplaceAll(containerdFactsScript, "/etc/containerd", `"$0"`)
			out, err := exec.CommandContext(t.Context(), "sh", "-euc", script, dir.Path()).Output()
			assert.NilError(t, err)
			facts, err := parseFacts(string(out), time.Time{}, 0)
			assert.NilError(t, err)
			assert.Equal(t, facts.ContainerdRoot, test.want)
			assert.Check(t, facts.ContainerdDropIns)
			assert.DeepEqual(t, facts.ContainerdRuntimes, []string{"runc", "nvidia"})
		})
	}
}

func TestContainerdKeepsImportingDropInsOnceTheyAreGone(t *testing.T) {
	for config, want := range map[string]string{"": "", `imports = ["/etc/containerd/conf.d/*.toml"]`: "containerd-drop-ins\n"} {
		dir := fs.NewDir(t, "containerd", fs.WithFile("config.toml", "# Written by slipway\n"+config))
		script := strings.ReplaceAll(containerdFactsScript, "/etc/containerd", `"$0"`)
		out, err := exec.CommandContext(t.Context(), "sh", "-euc", script, dir.Path()).Output()
		assert.NilError(t, err)
		assert.Equal(t, string(out), want)
	}
}
