package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	smokePrefix = "slipway-check-"
	smokeLabel  = "slipway/check"
	// SmokePort is where a check's pods and its Service answer.
	SmokePort = 8080
	// smokeLifetime ends the pods of a check that was killed; a later check removes their namespace.
	smokeLifetime = 15 * time.Minute
)

// Result is the outcome of one part of a check.
type Result struct {
	Name    string `json:"name"`
	OK      bool   `json:"ok"`
	Skipped bool   `json:"skipped,omitempty"`
	Detail  string `json:"detail"`
	// Next is the one thing to do about a failure. A command in it stands between backquotes.
	Next string `json:"next,omitempty"`
}

// SmokeNamespace holds the pods and the Service of one check.
type SmokeNamespace struct {
	client *Client
	name   string
}

// NewSmokeNamespace creates an empty namespace for a check, which the caller must Remove.
func (c *Client) NewSmokeNamespace(ctx context.Context) (*SmokeNamespace, error) {
	wanted := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: smokePrefix, Labels: smokeLabels()}}
	namespace, err := c.typed.CoreV1().Namespaces().Create(ctx, wanted, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return &SmokeNamespace{c, namespace.Name}, nil
}

func smokeLabels() map[string]string { return map[string]string{smokeLabel: "true"} }

// CreatePod puts a web server on the node, unless it is there. That is refused until the namespace has its service account.
func (s *SmokeNamespace) CreatePod(ctx context.Context, name, node, image string) error {
	_, err := s.client.typed.CoreV1().Pods(s.name).Create(ctx, webPod(name, node, image), metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// ErrStarting marks a pod that its kubelet is at work on, with nothing gone wrong so far.
var ErrStarting = errors.New("it is still starting")

// PodAddress returns the address of a pod that is ready, or why it is not.
func (s *SmokeNamespace) PodAddress(ctx context.Context, name string) (string, error) {
	pod, err := s.client.typed.CoreV1().Pods(s.name).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	if pod.Status.Phase == corev1.PodPending && pod.Status.StartTime == nil {
		return "", errors.New("the kubelet has not taken the pod")
	}
	err = s.client.podReady(ctx, pod)
	if unready, ok := errors.AsType[*unreadyPodError](err); ok && unready.state == "ContainerCreating" && unready.trouble == "" {
		return "", ErrStarting
	}
	return pod.Status.PodIP, err
}

// Log returns what a pod has printed.
func (s *SmokeNamespace) Log(ctx context.Context, pod string) (string, error) {
	out, err := s.client.typed.CoreV1().Pods(s.name).GetLogs(pod, &corev1.PodLogOptions{}).DoRaw(ctx)
	return string(out), err
}

// Exec runs a command in a pod, and returns its output.
func (s *SmokeNamespace) Exec(ctx context.Context, pod string, argv ...string) (string, error) {
	return s.client.exec(ctx, s.name, pod, argv...)
}

// CreateService puts a Service before the pods. It returns the address, and the name without the cluster's domain.
func (s *SmokeNamespace) CreateService(ctx context.Context) (address, name string, _ error) {
	service, err := s.client.typed.CoreV1().Services(s.name).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.ServiceSpec{Selector: smokeLabels(), Ports: []corev1.ServicePort{{Port: SmokePort}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", "", err
	}
	return service.Spec.ClusterIP, service.Name + "." + s.name + ".svc", nil
}

// DNSPod is a ready pod behind the cluster's DNS Service.
type DNSPod struct{ Address, Node string }

// DNSPods lists the ready pods behind the DNS Service. It finds that by its label, since distributions name it differently.
func (s *SmokeNamespace) DNSPods(ctx context.Context) ([]DNSPod, error) {
	options := metav1.ListOptions{LabelSelector: "k8s-app=kube-dns"}
	list, err := s.client.typed.DiscoveryV1().EndpointSlices(metav1.NamespaceSystem).List(ctx, options)
	if err != nil {
		return nil, err
	}
	var pods []DNSPod
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			// An unknown condition counts as ready.
			ready := ptr.Deref(endpoint.Conditions.Ready, true)
			pod := DNSPod{endpoint.Addresses[0], ptr.Deref(endpoint.NodeName, "")}
			if ready && slice.AddressType == discoveryv1.AddressTypeIPv4 && !slices.Contains(pods, pod) {
				pods = append(pods, pod)
			}
		}
	}
	return pods, nil
}

// webScript logs the pod's name and serves it, with two more files. "packet" fills exactly one packet, after 52 bytes
// of IP and TCP headers. Virtual links may pass on the several packets of "stream" as one, whatever their MTU.
const webScript = `cd /www && hostname | tee index.html &&
head -c $(($(cat /sys/class/net/eth0/mtu || echo 1280) - 52)) /dev/zero >packet && head -c 16384 /dev/zero >stream &&
exec httpd -f -p %d -h /www`

// webPod returns a pod that runs webScript. It meets the restricted Pod Security Standard.
func webPod(name, node, image string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: smokeLabels()},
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
				Command:      []string{"sh", "-c", fmt.Sprintf(webScript, SmokePort)},
				VolumeMounts: []corev1.VolumeMount{{Name: "www", MountPath: "/www"}},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

// Remove deletes this check's namespace, even after Ctrl-C, and those that killed checks left behind.
func (s *SmokeNamespace) Remove(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	namespaces := s.client.typed.CoreV1().Namespaces()
	_ = namespaces.Delete(ctx, s.name, metav1.DeleteOptions{})
	// The namespace's controller gets to the pods only after some seconds, and until then kubectl drain refuses their nodes.
	_ = s.client.typed.CoreV1().Pods(s.name).DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{})
	if all, err := namespaces.List(ctx, metav1.ListOptions{LabelSelector: smokeLabel}); err == nil {
		for _, namespace := range all.Items {
			if time.Since(namespace.CreationTimestamp.Time) > smokeLifetime {
				_ = namespaces.Delete(ctx, namespace.Name, metav1.DeleteOptions{})
			}
		}
	}
}
