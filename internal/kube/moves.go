package kube

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HostDaemons returns the UIDs of the Node's DaemonSet pods that use the host's network, such as kube-proxy and a CNI's agent.
func (c *Client) HostDaemons(ctx context.Context, node string) ([]string, error) {
	pods, err := c.podsOn(ctx, node)
	var uids []string
	for i := range pods {
		owner := metav1.GetControllerOf(&pods[i])
		if pods[i].Spec.HostNetwork && owner != nil && owner.Kind == "DaemonSet" {
			uids = append(uids, string(pods[i].UID))
		}
	}
	return uids, err
}

// DeletePods deletes the Node's pods that have those UIDs. It fails while any of them is still there, so it is called until then.
func (c *Client) DeletePods(ctx context.Context, node string, uids []string) error {
	pods, err := c.podsOn(ctx, node)
	if err != nil {
		return err
	}
	var stopping error
	for _, pod := range pods {
		if !slices.Contains(uids, string(pod.UID)) {
			continue
		}
		stopping = fmt.Errorf("pod %s/%s has not stopped", pod.Namespace, pod.Name)
		if pod.DeletionTimestamp != nil {
			continue
		}
		err := c.typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	return stopping
}

// APIServerAddresses returns those to which the Service kubernetes leads. A server's stays for some seconds after it has gone.
func (c *Client) APIServerAddresses(ctx context.Context) ([]string, error) {
	slice, err := c.typed.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		// The API servers have been told to keep none.
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var addresses []string
	for _, endpoint := range slice.Endpoints {
		addresses = append(addresses, endpoint.Addresses...)
	}
	return addresses, nil
}
