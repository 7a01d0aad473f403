//go:build e2e

package e2e

import (
	_ "embed"
	"flag"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientset "k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"slipway/internal/artifact"
	"slipway/test/harness"
)

//go:embed testdata/baseline.sh
var baselineScript string

var installers = flag.String("installers", "baseline,plain,local,kubeadm", "those that BenchmarkInstall times; released-plain and released-kubeadm are the last release")

type race struct {
	// cache has a folder for each runner, kept from round to round. So none gains from what another has compressed.
	cache string
	// figures has each one's values, by its unit.
	figures map[string][]float64
}

// BenchmarkInstall has the baseline and slipway's two distributions each make a cluster on five fresh hosts,
// and slipway the local example, in every round.
func BenchmarkInstall(b *testing.B) {
	r := race{b.TempDir(), map[string][]float64{}}
	for round := 0; b.Loop(); round++ {
		runners := strings.Split(*installers, ",")
		for i := range runners {
			runner := runners[(round+i)%len(runners)]
			r.run(b, runner)
			fmt.Printf("round %d: %s took %.1f s\n", round+1, runner, r.figures[runner+"-s"][round])
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range r.figures {
		fmt.Printf("%s: %.2f\n", unit, values)
		b.ReportMetric(median(values), unit)
	}
	for _, name := range []string{"plain", "kubeadm"} {
		r.reportRatio(b, name, "baseline")
		r.reportRatio(b, name, "released-"+name)
	}
}

// reportRatio reports the median of the rounds' ratios, if both ran.
func (r race) reportRatio(b *testing.B, name, other string) {
	times, others := r.figures[name+"-s"], r.figures[other+"-s"]
	if times == nil || others == nil {
		return
	}
	var ratios []float64
	for i, seconds := range times {
		ratios = append(ratios, seconds/others[i])
	}
	b.ReportMetric(median(ratios), name+"/"+other)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (r race) timed(name string, work func()) {
	started := time.Now()
	work()
	r.figures[name+"-s"] = append(r.figures[name+"-s"], time.Since(started).Seconds())
}

func (r race) run(b *testing.B, runner string) {
	if runner == "local" {
		r.runLocal(b)
		return
	}
	var specs []harness.HostSpec
	for _, name := range allNodes {
		specs = append(specs, harness.HostSpec{Name: name})
	}
	f := harness.NewOpenFleet(b, specs...)
	defer f.Remove(b)
	if runner == "baseline" {
		argv := layOutBaseline(b, f)
		r.timed(runner, func() {
			f.Run(b, argv...).OK(b)
			awaitFinishLine(b, f, f.Read(b, "kubeconfig"))
		})
		return
	}
	distribution, released := strings.CutPrefix(runner, "released-")
	if released {
		f.Program = harness.Released(b)
	}
	f.Env = append(f.Env, "XDG_CACHE_HOME="+path.Join(r.cache, runner))
	c := f.Cluster(b, f.Provider()+fmt.Sprintf(`kubernetes: {distribution: %s, version: %s, api: {endpoint: %s}}
pools: [{name: cp, roles: [control-plane, etcd], hosts: %s}, {name: work, roles: [worker], hosts: %s}]
`, distribution, kubernetes, f.Hosts[0].Address, harness.List(f.Hosts[:3]...), harness.List(f.Hosts[3:]...)))
	r.timed(runner, func() {
		progress := c.Slipway(b, "apply", "--yes", "-v").Expect(b, 0).Stderr
		awaitFinishLine(b, f, c.Slipway(b, "kubeconfig").OK(b))
		assert.NilError(b, os.WriteFile("bin/bench-"+runner+".log", []byte(progress), 0o644))
	})
	for range 5 {
		r.timed(runner+"-plan", func() { c.ExpectSettled(b) })
	}
}

// layOutBaseline gives the script the artifacts that slipway's kubeadm uses, and returns its command.
func layOutBaseline(b *testing.B, f *harness.Fleet) []string {
	for folder, names := range map[string][]string{
		"artifacts/runtime":    {"containerd", "containerd-shim-runc-v2", "ctr", "runc", "cni/ptp", "cni/host-local", "cni/loopback"},
		"artifacts/kubernetes": {"kubeadm", "kubelet"},
		"images/all":           {artifact.PauseImage, artifact.ProxyImage, artifact.CoreDNSImage},
		"images/control-plane": {artifact.EtcdImage, artifact.APIServerImage, artifact.ControllerManagerImage, artifact.SchedulerImage},
	} {
		assert.NilError(b, os.MkdirAll(f.Path(folder), 0o755))
		for _, name := range names {
			_, file := harness.Bundled(b, kubernetes, name)
			assert.NilError(b, os.Symlink(file, f.Path(folder+"/"+path.Base(name))))
		}
	}
	// This keeps the kubelets from changing this computer's kernel.
	guard, err := os.ReadFile("internal/distro/base/container-host.sh")
	assert.NilError(b, err)
	f.Write(b, "container-host.sh", string(guard))
	f.Write(b, "baseline.sh", baselineScript)
	v := harness.BundledVersions(b, kubernetes)
	argv := []string{"env", "KUBERNETES=" + v.Kubernetes, "ETCD=" + v.Etcd, "COREDNS=" + v.CoreDNS, "PAUSE=" + v.Ref(artifact.PauseImage, "").Image(), "bash", "baseline.sh"}
	for _, h := range f.Hosts {
		argv = append(argv, h.Address)
	}
	return argv
}

// awaitFinishLine waits for five Ready nodes, three ready API servers, every replica of DNS, and kube-proxy on every node.
func awaitFinishLine(b *testing.B, f *harness.Fleet, kubeconfig string) {
	access, err := clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig))
	assert.NilError(b, err)
	access.QPS = -1
	ctx := harness.Context(b)
	var api *clientset.Clientset
	for _, h := range f.Hosts[:3] {
		access.Host = "https://" + h.Address + ":6443"
		api = clientset.NewForConfigOrDie(access)
		harness.Eventually(b, "the API server on "+h.Name, func() error { return api.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() })
	}
	harness.Eventually(b, "the nodes, DNS and kube-proxy", func() error {
		nodes, err := api.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		ready := 0
		for _, node := range nodes.Items {
			for _, condition := range node.Status.Conditions {
				if condition.Type == "Ready" && condition.Status == "True" {
					ready++
				}
			}
		}
		var dns *appsv1.Deployment
		if dns, err = api.AppsV1().Deployments("kube-system").Get(ctx, "coredns", metav1.GetOptions{}); err != nil {
			return err
		}
		if ready < len(f.Hosts) || dns.Status.AvailableReplicas < *dns.Spec.Replicas {
			return fmt.Errorf("%d nodes are Ready, and %d replicas of DNS", ready, dns.Status.AvailableReplicas)
		}
		// Under plain it is a unit, which apply has seen healthy.
		proxy, err := api.AppsV1().DaemonSets("kube-system").Get(ctx, "kube-proxy", metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		if err == nil && int(proxy.Status.NumberReady) < len(f.Hosts) {
			return fmt.Errorf("kube-proxy is ready on %d nodes", proxy.Status.NumberReady)
		}
		return err
	})
}
