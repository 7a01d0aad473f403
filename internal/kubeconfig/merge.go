package kubeconfig

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"slipway/internal/atomicfile"
	"slipway/internal/fail"
)

const mergeElsewhere = "set KUBECONFIG to another file"

// Merge adds a to the kubeconfig at path, creating it if need be, and makes it the current context.
// It keeps everything else, and leaves the file untouched if it fails.
func Merge(ctx context.Context, path string, a Access) error {
	unlock, err := lock(ctx, path)
	if err != nil {
		return err
	}
	defer unlock()
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return inaccessible(path, err)
	}
	have, err := clientcmd.Load(data)
	if err != nil {
		// The parser's message is dropped, since it can quote credentials.
		return fail.Refused.Errorf("%s is not a valid kubeconfig, and was left as it is", path).
			Then("find the mistake with `%s config view`, or %s", kubectl(path), mergeElsewhere)
	}
	if kind, name := foreignEntry(have, a); kind != "" {
		return fail.Refused.Errorf("%s already has a %s named %q that slipway did not write", path, kind, name).
			Then("remove it with `%s config delete-%s %s`, or %s", kubectl(path), kind, fail.Quote(name), mergeElsewhere)
	}
	ours := a.config()
	if old := have.Contexts[a.Context()]; old != nil {
		ours.Contexts[a.Context()].Namespace = old.Namespace
	}
	if data, err = overlay(data, ours); err != nil {
		return err
	}
	if err := errors.Join(atomicfile.Sweep(path), atomicfile.Write(path, data)); err != nil {
		return inaccessible(path, err)
	}
	return nil
}

// foreignEntry finds an entry that merging would overwrite and that is someone else's.
func foreignEntry(have *api.Config, a Access) (kind, name string) {
	if e := have.Clusters[a.Cluster]; e != nil && e.Extensions[marker] == nil {
		return "cluster", a.Cluster
	}
	if e := have.AuthInfos[a.userEntry()]; e != nil && e.Extensions[marker] == nil {
		return "user", a.userEntry()
	}
	if e := have.Contexts[a.Context()]; e != nil && e.Extensions[marker] == nil {
		return "context", a.Context()
	}
	return "", ""
}

func inaccessible(path string, err error) error {
	return fail.Failed.Errorf("merging into %s: %w", path, err).
		Then("check that you may write to that file and its folder, or %s", mergeElsewhere)
}
