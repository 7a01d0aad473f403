package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"slipway/internal/kubeobj"
	"slipway/internal/pki"
)

// rotationManager keeps a rotation's fields apart from those that slipway applies, so that they are no drift.
const rotationManager = fieldManager + "-rotate"

// Publishes returns nil once every namespace gives its pods all of these CAs.
func (c *Client) Publishes(ctx context.Context, cas string) error {
	list, err := c.typed.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=kube-root-ca.crt"})
	if err != nil {
		return err
	}
	for _, published := range list.Items {
		if !pki.Holds(published.Data["ca.crt"], cas) {
			return fmt.Errorf("namespace %s does not have the new CA", published.Namespace)
		}
	}
	return nil
}

// WithdrawCAs takes CAs out of those whose clients aggregated APIs accept.
func (c *Client) WithdrawCAs(ctx context.Context, cas string) error {
	configMaps := c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	accepted, err := configMaps.Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{})
	if err != nil {
		return err
	}
	before := maps.Clone(accepted.Data)
	for _, key := range []string{"client-ca-file", "requestheader-client-ca-file"} {
		if bundle, given := accepted.Data[key]; given {
			accepted.Data[key] = pki.Without(bundle, cas)
		}
	}
	if !maps.Equal(before, accepted.Data) {
		_, err = configMaps.Update(ctx, accepted, metav1.UpdateOptions{FieldManager: rotationManager})
	}
	return err
}

// Restart rolls a Deployment's or DaemonSet's pods once for each mark, and leaves other objects alone.
func (c *Client) Restart(ctx context.Context, object kubeobj.Object, mark string) error {
	if kind := object.GetKind(); kind != "Deployment" && kind != "DaemonSet" {
		return nil
	}
	resource, err := c.resource(object)
	if err == nil {
		patch := fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {"slipway/restart": %q}}}}}`, mark)
		_, err = resource.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: rotationManager})
	}
	return err
}

// SignsWith asks for a token that opens nothing, and returns nil if it starts with prefix.
func (c *Client) SignsWith(ctx context.Context, prefix string) error {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: []string{rotationManager}, ExpirationSeconds: new(int64(600)),
	}}
	reply, err := c.typed.CoreV1().ServiceAccounts(metav1.NamespaceDefault).CreateToken(ctx, "default", request, metav1.CreateOptions{})
	if err == nil && !strings.HasPrefix(reply.Status.Token, prefix) {
		err = errors.New("it signs with another key")
	}
	return err
}

// RenewTokenSecrets empties each token Secret that does not start with prefix, so that the controller manager
// fills it again. It returns nil once all do.
func (c *Client) RenewTokenSecrets(ctx context.Context, prefix string) error {
	list, err := c.typed.CoreV1().Secrets("").List(ctx,
		metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)})
	if err != nil {
		return err
	}
	var waiting error
	for _, secret := range list.Items {
		token := string(secret.Data[corev1.ServiceAccountTokenKey])
		if strings.HasPrefix(token, prefix) {
			continue
		}
		waiting = fmt.Errorf("no new token is in Secret %s/%s", secret.Namespace, secret.Name)
		if token == "" {
			continue
		}
		delete(secret.Data, corev1.ServiceAccountTokenKey)
		_, err := c.typed.CoreV1().Secrets(secret.Namespace).Update(ctx, &secret, metav1.UpdateOptions{FieldManager: rotationManager})
		if err != nil {
			return fmt.Errorf("%w: %w", waiting, err)
		}
	}
	return waiting
}

// PodNames gives NAMESPACE/NAME for each of the UIDs that the API knows on the node, and the UID for any other.
func (c *Client) PodNames(ctx context.Context, node string, uids []string) []string {
	names := slices.Clone(uids)
	if pods, err := c.typed.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}); err == nil {
		for _, pod := range pods.Items {
			if i := slices.Index(uids, string(pod.UID)); i >= 0 {
				names[i] = pod.Namespace + "/" + pod.Name
			}
		}
	}
	return names
}

// RewriteSecret sends an empty patch to NAMESPACE/NAME, which has the API server store it again if an old key encrypted it.
func (c *Client) RewriteSecret(ctx context.Context, secret string) error {
	namespace, name, _ := strings.Cut(secret, "/")
	_, err := c.typed.CoreV1().Secrets(namespace).Patch(ctx, name, types.MergePatchType, []byte("{}"),
		metav1.PatchOptions{FieldManager: rotationManager})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
