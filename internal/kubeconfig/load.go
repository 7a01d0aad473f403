package kubeconfig

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"slipway/internal/fail"
)

// Load reads a context as kubectl does. An empty path or context is kubectl's default.
func Load(path, context string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = path, nil, false
	where := strings.Join(rules.GetLoadingPrecedence(), " and ")
	loaded, err := rules.Load()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, fail.Invalid.Errorf("reading the kubeconfig: %w", err).Then("correct provider.kubeconfig.path")
	}
	if err != nil {
		// The parser's message is dropped, since it can quote credentials.
		return nil, fail.Invalid.Errorf("%s is not a valid kubeconfig", where).Then("find the mistake with `%s config view`", kubectl(path))
	}
	if context = cmp.Or(context, loaded.CurrentContext); loaded.Contexts[context] == nil {
		if len(loaded.Contexts) == 0 {
			return nil, fail.Invalid.Errorf("there is no context in %s", where).
				Then("set provider.kubeconfig.path to a kubeconfig of the cluster")
		}
		return nil, fail.Invalid.Errorf("there is no context %q in %s", context, where).
			Then("set provider.kubeconfig.context to one of %s", strings.Join(slices.Sorted(maps.Keys(loaded.Contexts)), ", "))
	}
	access, err := clientcmd.NewNonInteractiveClientConfig(*loaded, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fail.Invalid.Errorf("context %s in %s: %w", context, where, err).
			Then("correct it until `%s --context %s version` works", kubectl(path), fail.Quote(context))
	}
	return access, nil
}

// kubectl is the start of a command that reads the kubeconfig at path, or the default ones.
func kubectl(path string) string {
	if path == "" {
		return "kubectl"
	}
	return "kubectl --kubeconfig " + fail.Quote(path)
}
