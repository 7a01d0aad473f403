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
	rigPrefix = "slipway-check-"
	rigLabel  = "slipway/check"
	rigPort   = 8080
	// rigLifetime ends the pods of a check that was killed; a later check removes their namespace.
	rigLifetime = 15 * time.Minute
	podLimit    = 2 * time.Minute
)

// rig is the namespace, pods and Service of one check.
type rig struct {
	client    *Client
	namespace string
	pods      []*corev1.Pod
	service   *corev1.Service
}

func (c *Client) setUpRig(ctx context.Context, smoke Smoke) (*rig, error) {
	r := &rig{client: c}
	core := c.typed.CoreV1()
	labels := map[string]string{rigLabel: "true"}
	namespace, err := core.Namespaces().Create(ctx,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: rigPrefix, Labels: labels}}, metav1.CreateOptions{})
	if err != nil {
		return r, err
	}
	r.namespace = namespace.Name
	r.service, err = core.Services(r.namespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.ServiceSpec{Selector: labels, Ports: []corev1.ServicePort{{Port: rigPort}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return r, err
	}
	for i, node := range smoke.Nodes {
		r.pods = append(r.pods, webPod(fmt.Sprintf("%s%d", rigPrefix, i+1), node, smoke.Image, labels))
		// Pods are refused until the namespace has its default service account.
		err := wait.Until(ctx, "a pod to be accepted", podLimit, func(ctx context.Context) error {
			if _, err := core.Pods(r.namespace).Create(ctx, r.pods[i], metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
				return err
			}
			return nil
		})
		if err != nil {
			return r, err
		}
	}
	for _, pod := range r.pods {
		err := wait.Until(ctx, "the pod on "+pod.Spec.NodeName, podLimit, func(ctx context.Context) error {
			live, err := core.Pods(r.namespace).Get(ctx, pod.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			*pod = *live
			return c.podReady(ctx, pod)
		})
		if err != nil {
			return r, err
		}
	}
	return r, nil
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
			ActiveDeadlineSeconds:         new(int64(rigLifetime.Seconds())),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(65534)),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Volumes: []corev1.Volume{{Name: "www", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
			Containers: []corev1.Container{{
				Name:         "web",
				Image:        image,
				Command:      []string{"sh", "-c", fmt.Sprintf("hostname >/www/index.html && hostname && exec httpd -f -p %d -h /www", rigPort)},
				VolumeMounts: []corev1.VolumeMount{{Name: "www", MountPath: "/www"}},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

// remove deletes this check's namespace, even after Ctrl-C, and those that killed checks left behind.
func (r *rig) remove(ctx context.Context) {
	if r.namespace == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	namespaces := r.client.typed.CoreV1().Namespaces()
	_ = namespaces.Delete(ctx, r.namespace, metav1.DeleteOptions{})
	if all, err := namespaces.List(ctx, metav1.ListOptions{LabelSelector: rigLabel}); err == nil {
		for _, namespace := range all.Items {
			if time.Since(namespace.CreationTimestamp.Time) > rigLifetime {
				_ = namespaces.Delete(ctx, namespace.Name, metav1.DeleteOptions{})
			}
		}
	}
}
