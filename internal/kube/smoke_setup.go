package kube

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/wait"
)

const (
	smokePrefix = "slipway-check-"
	smokeLabel  = "slipway/check"
	smokePort   = 8080
	// smokeLifetime ends the pods of a check that was killed; a later check removes their namespace.
	smokeLifetime = 15 * time.Minute
	podLimit      = 2 * time.Minute
)

// smokeTest is the namespace, pods and Service of one check.
type smokeTest struct {
	client    *Client
	namespace string
	pods      []*corev1.Pod
	service   *corev1.Service
}

func (c *Client) setUpSmokeTest(ctx context.Context, smoke Smoke) (*smokeTest, error) {
	t := &smokeTest{client: c}
	core := c.typed.CoreV1()
	labels := map[string]string{smokeLabel: "true"}
	namespace, err := core.Namespaces().Create(ctx,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: smokePrefix, Labels: labels}}, metav1.CreateOptions{})
	if err != nil {
		return t, err
	}
	t.namespace = namespace.Name
	t.service, err = core.Services(t.namespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.ServiceSpec{Selector: labels, Ports: []corev1.ServicePort{{Port: smokePort}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return t, err
	}
	for i, node := range smoke.Nodes {
		t.pods = append(t.pods, webPod(fmt.Sprintf("%s%d", smokePrefix, i+1), node, smoke.Image, labels))
		// Pods are refused until the namespace has its default service account.
		err := wait.Until(ctx, "a pod to be accepted", wait.Stretched(ctx, podLimit), func(ctx context.Context) error {
			if _, err := core.Pods(t.namespace).Create(ctx, t.pods[i], metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
				return err
			}
			return nil
		})
		if err != nil {
			return t, err
		}
	}
	for _, pod := range t.pods {
		err := wait.Until(ctx, "the pod on "+pod.Spec.NodeName, wait.Stretched(ctx, podLimit), func(ctx context.Context) error {
			live, err := core.Pods(t.namespace).Get(ctx, pod.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			*pod = *live
			return c.podReady(ctx, pod)
		})
		if err != nil {
			return t, err
		}
	}
	return t, nil
}

// webPod serves and logs its own name. It meets the restricted Pod Security Standard.
func webPod(name, node, image string, labels map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec: corev1.PodSpec{
			NodeName:                      node,
			Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			AutomountServiceAccountToken:  new(false),
			TerminationGracePeriodSeconds: new(int64(1)),
			ActiveDeadlineSeconds:         new(int64(smokeLifetime.Seconds())),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(65534)),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Volumes: []corev1.Volume{{Name: "www", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
			Containers: []corev1.Container{{
				Name:         "web",
				Image:        image,
				Command:      []string{"sh", "-c", fmt.Sprintf("hostname >/www/index.html && hostname && exec httpd -f -p %d -h /www", smokePort)},
				VolumeMounts: []corev1.VolumeMount{{Name: "www", MountPath: "/www"}},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

// remove deletes this check's namespace, even after Ctrl-C, and those that killed checks left behind.
func (t *smokeTest) remove(ctx context.Context) {
	if t.namespace == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	namespaces := t.client.typed.CoreV1().Namespaces()
	_ = namespaces.Delete(ctx, t.namespace, metav1.DeleteOptions{})
	if all, err := namespaces.List(ctx, metav1.ListOptions{LabelSelector: smokeLabel}); err == nil {
		for _, namespace := range all.Items {
			if time.Since(namespace.CreationTimestamp.Time) > smokeLifetime {
				_ = namespaces.Delete(ctx, namespace.Name, metav1.DeleteOptions{})
			}
		}
	}
}
