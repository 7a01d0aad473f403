//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/mod/semver"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This plays helm-controller. Helm's work is done here, and the Job's pod only says what came of it.
// To spare the test machines, a chart gets no Job until it has had a HelmChartConfig.

const (
	helmPath   = "/apis/helm.cattle.io/v1/namespaces/kube-system/"
	jobsPath   = "/apis/batch/v1/namespaces/kube-system/jobs"
	configHash = "helmcharts.helm.cattle.io/configHash"
	// jobScript plays the first attempt and then every later one, each as a log and an exit code.
	jobScript = `[ ! -e /tmp/tried ] || shift 2; touch /tmp/tried; echo "$1"; exit "$2"`
)

// knowsRetry reports whether the release is from July 2026 or later.
func knowsRetry() bool {
	first, known := map[string]string{
		"v1.32": "v1.33.0", "v1.33": "v1.33.14", "v1.34": "v1.34.10", "v1.35": "v1.35.7", "v1.36": "v1.36.3",
	}[semver.MajorMinor(version())]
	return !known || semver.Compare(version(), first) >= 0 || version() == "v1.33.13+rke2r2"
}

// helmObject is a HelmChart or a HelmChartConfig.
type helmObject struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ ValuesContent, FailurePolicy string }
}

// ingressController follows RKE2 where the configuration names none: from 1.36 it takes Traefik unless it finds nginx.
func (n *node) ingressController(ctx context.Context) string {
	if chosen := n.cfg.get("ingress-controller"); chosen != "" {
		return chosen
	}
	if semver.Compare(version(), "v1.36.0") < 0 || n.admin.get(ctx, helmPath+"helmcharts/rke2-ingress-nginx", nil) == nil {
		return "ingress-nginx"
	}
	return "traefik"
}

func (n *node) deployHelmCharts(ctx context.Context) error {
	chosen := []string{"rke2-coredns", "rke2-metrics-server", "rke2-" + n.settings["cni"], "rke2-" + n.ingressController(ctx)}
	policy := "reinstall"
	if knowsRetry() {
		policy = "retry"
	}
	for _, name := range []string{"rke2-coredns", "rke2-metrics-server", "rke2-" + n.settings["cni"], "rke2-ingress-nginx", "rke2-traefik"} {
		wanted := name != "rke2-none" && slices.Contains(chosen, name) && !slices.Contains(n.cfg.items("disable"), name)
		manifest := fmt.Sprintf(`{apiVersion: helm.cattle.io/v1, kind: HelmChart, metadata: {namespace: kube-system, name: %s},
  spec: {failurePolicy: %s}}`, name, policy)
		if err := n.deploy(ctx, manifest, wanted); err != nil {
			return err
		}
	}
	return nil
}

// reconcileCharts works only on the first API server that is Ready, in place of an election.
func (n *node) reconcileCharts(ctx context.Context) error {
	nodes, err := n.admin.nodes(ctx)
	leader := slices.IndexFunc(nodes, func(other corev1.Node) bool { return other.Labels[roleAPI] != "" && isReady(other) })
	if err != nil || leader >= 0 && nodes[leader].Name != n.name {
		return err
	}
	var charts struct{ Items []helmObject }
	err = n.admin.get(ctx, helmPath+"helmcharts", &charts)
	for _, chart := range charts.Items {
		err = errors.Join(err, n.reconcileChart(ctx, chart))
	}
	return err
}

func isReady(n corev1.Node) bool {
	return slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (n *node) reconcileChart(ctx context.Context, chart helmObject) error {
	name := chart.Metadata.Name
	jobPath := jobsPath + "/helm-install-" + name
	var config helmObject
	var job batchv1.Job
	if err := errors.Join(n.admin.find(ctx, helmPath+"helmchartconfigs/"+name, &config), n.admin.find(ctx, jobPath, &job)); err != nil {
		return err
	}
	values, policy := config.Spec.ValuesContent, cmp.Or(config.Spec.FailurePolicy, chart.Spec.FailurePolicy)
	hash := digest([]byte(policy + values))
	r := release{n.admin, name}
	if job.Spec.Template.Annotations[configHash] == hash {
		return nil
	}
	if err := r.installOnce(ctx); err != nil || job.Name == "" && config.Metadata.Name == "" {
		return err
	}
	// As upstream, the values are there some time before the Job that reads them.
	var secret corev1.Secret
	if err := n.admin.find(ctx, secretsPath+"/chart-values-"+name, &secret); err != nil {
		return err
	}
	const key = "HelmChartConfigValuesContent"
	if secret.Name == "" || string(secret.Data[key]) != values {
		secret.Name, secret.Data = "chart-values-"+name, map[string][]byte{key: []byte(values)}
		return n.admin.put(ctx, secretsPath, secret.Name, secret)
	}
	if job.Name != "" {
		return n.admin.delete(ctx, jobPath+"?propagationPolicy=Background")
	}
	first, firstCode := r.attempt(ctx, policy, values)
	later, laterCode := first, firstCode
	if firstCode != "0" {
		later, laterCode = r.attempt(ctx, policy, values)
	}
	job = n.helmJob(name, hash, policy, first, firstCode, later, laterCode)
	return n.admin.do(ctx, http.MethodPost, jobsPath, "json", job, nil)
}

func (n *node) helmJob(chart, hash, policy string, attempts ...string) (job batchv1.Job) {
	job.Name, job.Spec.BackoffLimit = "helm-install-"+chart, new(int32(1000))
	job.Spec.Template.Annotations = map[string]string{configHash: hash}
	job.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyOnFailure, HostNetwork: true, NodeName: n.name,
		Volumes: []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		Containers: []corev1.Container{{
			Name: "helm", Image: n.payload.Busybox, Command: append([]string{"sh", "-c", jobScript, "helm"}, attempts...),
			Env:          []corev1.EnvVar{{Name: "FAILURE_POLICY", Value: policy}},
			VolumeMounts: []corev1.VolumeMount{{Name: "tmp", MountPath: "/tmp"}},
		}},
	}
	return job
}
