package kube

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/kubeobj"
)

// userDataAnnotation marks a token that is in user data. Its value is the node that the token was made for, if any.
const userDataAnnotation = "slipway/user-data"

// CreateToken stores the bootstrap token's Secret.
func (c *Client) CreateToken(ctx context.Context, t kubeobj.Token) error {
	meta := metav1.ObjectMeta{Name: t.SecretName()}
	if t.InUserData {
		metav1.SetMetaDataAnnotation(&meta, userDataAnnotation, t.Node)
	}
	secret, err := c.typed.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: meta,
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"description":                    "Made by slipway, for workers to join with.",
			"token-id":                       t.ID,
			"token-secret":                   t.Secret,
			"expiration":                     t.Expires.Format(time.RFC3339),
			"auth-extra-groups":              strings.Join(t.Groups, ","),
			"usage-bootstrap-authentication": "true",
			"usage-bootstrap-signing":        "true",
		},
	}, metav1.CreateOptions{FieldManager: fieldManager})
	if err == nil && t.SingleUse {
		err = c.allowSelfDeletion(ctx, t, secret)
	}
	if err != nil {
		return fmt.Errorf("storing the join token: %w", err)
	}
	return nil
}

// allowSelfDeletion lets the token's holder delete its Secret. The Role and its binding go with that Secret.
func (c *Client) allowSelfDeletion(ctx context.Context, t kubeobj.Token, secret *corev1.Secret) error {
	meta := metav1.ObjectMeta{
		Name:            "slipway:delete-" + secret.Name,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: secret.Name, UID: secret.UID}},
	}
	options := metav1.CreateOptions{FieldManager: fieldManager}
	role := &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{secret.Name}, Verbs: []string{"delete"}},
	}}
	if _, err := c.typed.RbacV1().Roles(secret.Namespace).Create(ctx, role, options); err != nil {
		return err
	}
	binding := &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: "system:bootstrap:" + t.ID}},
	}
	_, err := c.typed.RbacV1().RoleBindings(secret.Namespace).Create(ctx, binding, options)
	return err
}

// Tokens lists the cluster's bootstrap tokens, without their secret halves.
func (c *Client) Tokens(ctx context.Context) ([]kubeobj.Token, error) {
	options := metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeBootstrapToken)}
	list, err := c.typed.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("listing the join tokens: %w", err)
	}
	var tokens []kubeobj.Token
	for _, secret := range list.Items {
		token := kubeobj.Token{ID: string(secret.Data["token-id"])}
		token.Node, token.InUserData = secret.Annotations[userDataAnnotation]
		// Only somebody else's token can lack a valid time.
		token.Expires, _ = time.Parse(time.RFC3339, string(secret.Data["expiration"]))
		tokens = append(tokens, token)
	}
	return tokens, nil
}

// RevokeTokens deletes every token that was made for the node.
func (c *Client) RevokeTokens(ctx context.Context, node string) error {
	tokens, err := c.Tokens(ctx)
	if err != nil {
		return err
	}
	for _, token := range tokens {
		if token.Node != node {
			continue
		}
		err := c.typed.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, token.SecretName(), metav1.DeleteOptions{})
		if unlessGone(err) != nil {
			return fmt.Errorf("deleting the join token of %s: %w", node, err)
		}
	}
	return nil
}
