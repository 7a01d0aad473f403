package helm

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"slipway/internal/addon"
	"slipway/internal/kube"
	"slipway/internal/kubeobj"
	"slipway/internal/wait"
)

// manager is stock helm's, so that the two never conflict over a field.
const manager = "helm"

var nameManager = sync.OnceFunc(func() { helmkube.ManagedFieldsManager = manager })

// configure returns Helm's view of one namespace. Its waits end with the context.
func configure(ctx context.Context, api *kube.Client, namespace string) (*action.Configuration, error) {
	nameManager()
	kinds, err := discovery.NewDiscoveryClientForConfig(api.Config())
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(kinds)
	configuration := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	getter := access{api, namespace, cached, restmapper.NewDeferredDiscoveryRESTMapper(cached)}
	if err := configuration.Init(getter, namespace, "secret"); err != nil {
		return nil, err
	}
	configuration.KubeClient = waitingClient{configuration.KubeClient, waiter{ctx, api}}
	return configuration, nil
}

// access stands in for a kubeconfig, so that Helm reads none.
type access struct {
	api       *kube.Client
	namespace string
	kinds     discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper
}

func (a access) ToRESTConfig() (*rest.Config, error)                            { return a.api.Config(), nil }
func (a access) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) { return a.kinds, nil }
func (a access) ToRESTMapper() (meta.RESTMapper, error)                         { return a.mapper, nil }

func (a access) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{},
		&clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: a.namespace}})
}

// waitingClient gives Helm slipway's waits, which judge as status does and say what they last saw.
type waitingClient struct {
	helmkube.Interface
	waiter waiter
}

func (c waitingClient) GetWaiter(helmkube.WaitStrategy) (helmkube.Waiter, error) {
	return c.waiter, nil
}

type waiter struct {
	ctx context.Context
	api *kube.Client
}

func (w waiter) await(what string, resources helmkube.ResourceList, ready func(context.Context, kubeobj.Ref) error) error {
	var refs []kubeobj.Ref
	for _, info := range resources {
		kind := info.Mapping.GroupVersionKind
		refs = append(refs, kubeobj.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: info.Namespace, Name: info.Name})
	}
	return wait.ForAll(w.ctx, what, addon.HealthLimit, refs, ready)
}

func (w waiter) Wait(resources helmkube.ResourceList, _ time.Duration) error {
	return w.await("the release to be healthy", resources, w.api.RolledOut)
}

func (w waiter) WaitWithJobs(resources helmkube.ResourceList, limit time.Duration) error {
	return w.Wait(resources, limit)
}

func (w waiter) WaitForDelete(resources helmkube.ResourceList, _ time.Duration) error {
	return w.await("the objects to go", resources, w.api.Gone)
}

func (w waiter) WatchUntilReady(resources helmkube.ResourceList, _ time.Duration) error {
	return w.await("a hook", resources, w.api.Finished)
}
