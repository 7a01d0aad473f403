package kube

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Token is a bootstrap token. The API stops taking it when it expires, and then deletes it.
type Token struct {
	ID, Secret string
	Groups     []string
	Expires    time.Time
}

// NewToken makes one that no cluster knows yet.
func NewToken(groups []string, expires time.Time) Token {
	random := strings.ToLower(rand.Text())
	return Token{ID: random[:6], Secret: random[6:22], Groups: groups, Expires: expires.UTC().Truncate(time.Second)}
}

func (t Token) String() string { return t.ID + "." + t.Secret }

// Admit makes the API take the token.
func (c *Client) Admit(ctx context.Context, t Token) error {
	_, err := c.typed.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "bootstrap-token-" + t.ID},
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
	if err != nil {
		return fmt.Errorf("storing the join token: %w", err)
	}
	return nil
}
