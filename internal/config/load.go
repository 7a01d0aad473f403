package config

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"slipway/internal/fail"
)

const maxFileSize = 4 << 20

// Source says where a file came from.
type Source struct {
	// Name starts each message.
	Name string
	// Dir is what paths are relative to; "" is the working directory.
	Dir string
	// Workspace, when set, is appended to the cluster's name.
	Workspace string
}

// Load reads and checks the file at path, or stdin when path is "-". It reads no secrets.
func Load(path string, stdin io.Reader, workspace string) (*Cluster, error) {
	if path == "-" {
		data, err := readBounded(stdin)
		if err != nil {
			return nil, fail.Invalid.Errorf("reading standard input: %w", err).Then("name the file with -f PATH")
		}
		return parseKeeping(data, Source{Name: "<stdin>", Workspace: workspace})
	}
	data, err := readFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fail.Invalid.Errorf("%s does not exist", hideURLCredentials(path)).Then("run `slipway init` to write a starter file, or name yours with -f PATH")
	case err != nil:
		return nil, fail.Invalid.Errorf("%s", hideURLCredentials(err.Error())).Then("name a readable cluster file with -f PATH")
	}
	return parseKeeping(data, Source{Name: path, Dir: filepath.Dir(path), Workspace: workspace})
}

func parseKeeping(data []byte, src Source) (*Cluster, error) {
	c, err := Parse(data, src)
	if err == nil {
		c.Text, c.Origin = data, src
	}
	return c, err
}

// Parse checks a file and fills in its defaults. Its error lists every mistake as FILE:LINE:COL: message.
func Parse(data []byte, src Source) (*Cluster, error) {
	if src.Workspace != "" && !isDNSLabel(src.Workspace) {
		return nil, fail.Invalid.Errorf("the workspace %s %s", quote(src.Workspace), notDNSLabel).Then("change --workspace or SLIPWAY_WORKSPACE")
	}
	var err error
	if src.Dir, err = filepath.Abs(src.Dir); err != nil {
		return nil, fail.Invalid.Errorf("finding the folder of %s: %w", src.Name, err).Then("run slipway from a folder that exists")
	}

	r := newReport(src.Name)
	root := parseDocument(r, data)
	if root == nil {
		return nil, r.err()
	}
	var c Cluster
	normal, err := json.Marshal(walk(r, root, fileSchema()))
	if err == nil {
		err = json.Unmarshal(normal, &c)
	}
	if err != nil {
		return nil, fail.Failed.Errorf("decoding %s: %w", src.Name, err).Then("report this as a bug in slipway")
	}
	c.fillDefaults(r)
	c.check(r, src)
	if err := r.err(); err != nil {
		return nil, err
	}
	return &c, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readBounded(file)
}

// readBounded stops one byte past the limit, which is enough to tell that it was passed.
func readBounded(in io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(in, maxFileSize+1))
}
