//go:build e2e

package harness

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"slipway/internal/artifact"
)

//go:embed load.yaml
var loadManifest string

const (
	loadInterval = 200 * time.Millisecond
	writeTimeout = 2 * time.Second
)

// Load is what a cluster's users do during a change: they write numbered ConfigMaps through the API's endpoint,
// and request a Service of three replicas. It needs a node whose port 30080 the tests reach.
type Load struct {
	cluster *Cluster
	stop    context.CancelFunc
	running sync.WaitGroup

	// written holds each acknowledged write.
	written    map[string]types.UID
	writeCount atomic.Int64
	longestGap time.Duration
	requests   int
	failures   []error
}

// StartLoad sends the requests to the Service's port on a node that will stay.
func (c *Cluster) StartLoad(t testing.TB, through string) *Load {
	t.Helper()
	outputs, k := c.Outputs(t), c.Kubectl(t)
	c.Write(t, "load.yaml", strings.Replace(loadManifest, "IMAGE", outputs.Versions.Ref(artifact.BusyboxImage, "").Image(), 1))
	k.Run(t, "apply", "-f", "load.yaml").OK(t)
	k.Run(t, "-n", "load", "rollout", "status", "deployment/web", "--timeout", "3m").OK(t)
	url := ""
	for _, n := range outputs.Nodes {
		if n.Name == through {
			url = "http://" + net.JoinHostPort(n.Address, "30080")
		}
	}
	Eventually(t, "the Service", func() error { return get(url) })

	ctx, l := c.startWrites(t)
	l.running.Go(func() {
		for range ticks(ctx) {
			l.requests++
			if err := get(url); err != nil {
				l.failures = append(l.failures, fmt.Errorf("%s: %w", time.Now().Format(time.TimeOnly), err))
			}
		}
	})
	return l
}

// StartWrites is StartLoad without the Service, for a cluster whose nodes are about to be harmed.
func (c *Cluster) StartWrites(t testing.TB) *Load {
	t.Helper()
	c.Write(t, "load.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: load}}")
	c.Kubectl(t).Run(t, "apply", "-f", "load.yaml").OK(t)
	_, l := c.startWrites(t)
	return l
}

func (c *Cluster) startWrites(t testing.TB) (context.Context, *Load) {
	ctx, stop := context.WithCancel(Context(t))
	l := &Load{cluster: c, stop: stop, written: map[string]types.UID{}}
	t.Cleanup(func() {
		stop()
		l.running.Wait()
	})
	l.running.Go(func() { l.write(ctx, t) })
	return ctx, l
}

func ticks(ctx context.Context) func(func() bool) {
	return func(yield func() bool) {
		for ctx.Err() == nil && yield() {
			time.Sleep(loadInterval)
		}
	}
}

// get makes a new connection each time, and never tries again.
func get(url string) error {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return errors.Join(err, response.Body.Close())
}

// client has a connection of its own, and a new kubeconfig, since a rotation may have ended the last.
func (l *Load) client(ctx context.Context, t testing.TB) (*kubernetes.Clientset, error) {
	c := l.cluster
	result := start(ctx, t, c.Home, c.Env, c.argv("kubeconfig")).Wait()
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(result.Stdout))
	if err := errors.Join(result.Err(), err); err != nil {
		return nil, err
	}
	config.QPS, config.Dial = -1, new(net.Dialer).DialContext
	return kubernetes.NewForConfig(config)
}

// write connects anew after each failure.
func (l *Load) write(ctx context.Context, t testing.TB) {
	var client *kubernetes.Clientset
	prefix, n, acknowledged := Unique(), 0, time.Now()
	for range ticks(ctx) {
		var err error
		if client == nil {
			if client, err = l.client(ctx, t); err != nil {
				continue
			}
		}
		n++
		attempt, cancel := context.WithTimeout(ctx, writeTimeout)
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%d", prefix, n)}}
		object, err = client.CoreV1().ConfigMaps("load").Create(attempt, object, metav1.CreateOptions{})
		cancel()
		l.longestGap = max(l.longestGap, time.Since(acknowledged))
		if err != nil {
			client = nil
			continue
		}
		l.written[object.Name], acknowledged = object.UID, time.Now()
		l.writeCount.Add(1)
	}
	l.longestGap = max(l.longestGap, time.Since(acknowledged))
}

// AwaitWrites returns once that many more writes have been acknowledged.
func (l *Load) AwaitWrites(t testing.TB, more int64) {
	t.Helper()
	before := l.writeCount.Load()
	Eventually(t, "writes", func() error {
		if count := l.writeCount.Load() - before; count < more {
			return fmt.Errorf("%d of %d are acknowledged", count, more)
		}
		return nil
	})
}

// Finish fails the test if an acknowledged write is gone or a request failed. The longest gap between two
// acknowledged writes depends on the computer, so it is only logged.
func (l *Load) Finish(t testing.TB) {
	t.Helper()
	l.stop()
	l.running.Wait()
	client, err := l.client(Context(t), t)
	assert.NilError(t, err)
	list, err := client.CoreV1().ConfigMaps("load").List(Context(t), metav1.ListOptions{})
	assert.NilError(t, err)
	kept := 0
	for _, object := range list.Items {
		if uid, acknowledged := l.written[object.Name]; acknowledged && uid == object.UID {
			kept++
		}
	}
	t.Logf("load: %d writes, %d lost; longest gap %.1f s; %d requests, %d failed",
		len(l.written), len(l.written)-kept, l.longestGap.Seconds(), l.requests, len(l.failures))
	assert.Check(t, kept == len(l.written) && kept > 0, "acknowledged writes are lost, or there were none")
	assert.Check(t, errors.Join(l.failures...))
}
