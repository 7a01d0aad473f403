//go:build e2e

package harness

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/oauth2/jws" //nolint:staticcheck // the package that signs what it verifies
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"slipway/internal/wait"
)

// tokenLife is a little more than the ten seconds by which Google's client renews a token early.
const tokenLife = 13 * time.Second

// GKE is Google's API for one cluster, which is a real one. Each access token is a bootstrap token there, so
// the real API server accepts it, and refuses it once it has expired.
type GKE struct {
	// Key is the service account's, in PEM.
	Key string

	admin  *rest.Config
	mu     sync.Mutex
	tokens []string
}

// NewGKE serves the cluster under a name such as projects/P/locations/L/clusters/C, and gives the user credentials for it.
func NewGKE(t testing.TB, user *User, k Kubectl, name string) *GKE {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	assert.NilError(t, err)
	g := &GKE{admin: k.REST(t), Key: string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))}
	k.Run(t, "create", "clusterrolebinding", "google", "--clusterrole", "cluster-admin", "--group", "system:bootstrappers:google").OK(t)

	routes := http.NewServeMux()
	routes.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		if jws.Verify(r.FormValue("assertion"), &key.PublicKey) != nil {
			http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
			return
		}
		token, err := g.issue(r.Context())
		assert.Check(t, err)
		_, _ = fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": %.0f}`, token, tokenLife.Seconds())
	})
	routes.HandleFunc("GET /v1/"+name, func(w http.ResponseWriter, r *http.Request) {
		if g.Expired(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
			http.Error(w, `{"error": {"code": 401, "message": "Request had invalid authentication credentials."}}`, http.StatusUnauthorized)
			return
		}
		_, _ = fmt.Fprintf(w, `{"status": "RUNNING", "endpoint": %q, "masterAuth": {"clusterCaCertificate": %q}}`,
			strings.TrimPrefix(g.admin.Host, "https://"), base64.StdEncoding.EncodeToString(g.admin.CAData))
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	user.Write(t, "google.json", fmt.Sprintf(`{"type": "service_account", "client_email": "ops@example.com", "private_key": %q, "token_uri": %q}`, g.Key, server.URL+"/token"))
	user.Env = append(user.Env, "GOOGLE_APPLICATION_CREDENTIALS="+user.Path("google.json"), "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER="+server.URL)
	return g
}

func (g *GKE) issue(ctx context.Context) (string, error) {
	id, secret := Unique(), strings.ToLower(rand.Text()[:16])
	token := id + "." + secret
	_, err := kubernetes.NewForConfigOrDie(g.admin).CoreV1().Secrets("kube-system").Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "bootstrap-token-" + id}, Type: corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"token-id": id, "token-secret": secret, "usage-bootstrap-authentication": "true", "auth-extra-groups": "system:bootstrappers:google",
			"expiration": time.Now().Add(tokenLife).UTC().Format(time.RFC3339),
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	g.mu.Lock()
	g.tokens = append(g.tokens, token)
	g.mu.Unlock()
	return token, wait.Until(ctx, "the new token", tokenLife, func(ctx context.Context) error { return g.try(ctx, token) })
}

func (g *GKE) try(ctx context.Context, token string) error {
	access := rest.AnonymousClientConfig(g.admin)
	access.BearerToken = token
	_, err := kubernetes.NewForConfigOrDie(access).CoreV1().Namespaces().Get(ctx, "default", metav1.GetOptions{})
	return err
}

// Expired reports whether the API server refuses the token.
func (g *GKE) Expired(ctx context.Context, token string) bool {
	return token == "" || apierrors.IsUnauthorized(g.try(ctx, token))
}

// Tokens lists those that have been issued, oldest first.
func (g *GKE) Tokens() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.tokens)
}
