package gke

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/fs"
	"k8s.io/client-go/rest"

	"slipway/internal/config"
	"slipway/internal/fail"
)

// fakeGoogle stands in for both the login and the API. Its tokens are numbered, and last that many seconds; with 0 it gives none.
func fakeGoogle(t *testing.T, lifetime int, describe http.HandlerFunc) {
	var issued atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, _ *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); lifetime == 0 {
			answer(http.StatusBadRequest, `{"error": "invalid_grant"}`)(w, nil)
			return
		}
		_, _ = fmt.Fprintf(w, `{"access_token": "hunter-%d", "expires_in": %d}`, issued.Add(1), lifetime)
	})
	mux.HandleFunc("GET /v1/projects/p/locations/l/clusters/c", func(w http.ResponseWriter, r *http.Request) {
		assert.Check(t, cmp.Equal(r.Header.Get("Authorization"), fmt.Sprint("Bearer hunter-", issued.Load())))
		describe(w, r)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	credentials := `{"type": "authorized_user", "client_id": "id", "client_secret": "hunter-s", "refresh_token": "hunter-r", "token_uri": "` + server.URL + `/token"}`
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", fs.NewFile(t, "credentials", fs.WithContent(credentials)).Path())
	t.Setenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER", server.URL+"/")
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func named(file config.GKE) *config.GKE {
	file.Project, file.Location, file.Cluster = "p", "l", "c"
	return &file
}

// None of these endpoints is dialled.
func TestTheChoiceOfEndpoint(t *testing.T) {
	const (
		ip      = `"status": "RUNNING", "endpoint": "192.0.2.1", "masterAuth": {"clusterCaCertificate": "b3du"}`
		dns     = `, "controlPlaneEndpointsConfig": {"dnsEndpointConfig": {"endpoint": "a.gke.goog"}`
		both    = ip + dns + `}`
		dnsOnly = ip + dns + `, "ipEndpointsConfig": {"enabled": false}}`
	)
	for _, c := range []struct {
		cluster string
		file    config.GKE
		want    string
	}{
		{ip, config.GKE{}, "https://192.0.2.1 ca=own name=."},
		{both, config.GKE{}, "https://192.0.2.1 ca=own name=."},
		{both, config.GKE{DNSEndpoint: true}, "https://a.gke.goog ca= name=."},
		{dnsOnly, config.GKE{}, "https://a.gke.goog ca= name=."},
		{both, config.GKE{Endpoint: "b.gke.goog:443"}, "https://b.gke.goog:443 ca= name=."},
		{both, config.GKE{Endpoint: "tunnel.example.com:8443"}, "https://tunnel.example.com:8443 ca=own name=192.0.2.1."},
		{dnsOnly, config.GKE{Endpoint: "tunnel.example.com:8443"}, "https://tunnel.example.com:8443 ca= name=a.gke.goog."},
		{strings.Replace(ip, "RUNNING", "RECONCILING", 1), config.GKE{}, "https://192.0.2.1 ca=own name=."},
		{strings.Replace(ip, "RUNNING", "PROVISIONING", 1), config.GKE{}, "its status is PROVISIONING"},
		{`"status": "ERROR"`, config.GKE{}, "its status is ERROR"},
		{ip, config.GKE{DNSEndpoint: true}, "cluster c has no DNS endpoint"},
	} {
		fakeGoogle(t, 3600, answer(http.StatusOK, "{"+c.cluster+"}"))
		access, err := Access(t.Context(), named(c.file))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s ca=%s name=%s.", access.Host, access.CAData, access.ServerName)
		}
		assert.Check(t, cmp.Contains(got, c.want), c)
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	const why = `{"error": {"message": "its words"}}`
	for _, c := range []struct {
		lifetime, status int
		body, want       string
	}{
		{3600, http.StatusUnauthorized, why, "reading projects/p/locations/l/clusters/c: its words\nnext: run gcloud auth"},
		{3600, http.StatusForbidden, why, "container.clusters.get"},
		{3600, http.StatusNotFound, "<html>", "404 Not Found\nnext: check project, location and cluster"},
		{0, http.StatusOK, "{}", `logging in to Google Cloud: oauth2: "invalid_grant"`},
	} {
		fakeGoogle(t, c.lifetime, answer(c.status, c.body))
		_, err := Access(t.Context(), named(config.GKE{}))
		if assert.Check(t, cmp.ErrorContains(err, c.want)) {
			assert.Check(t, fail.KindOf(err) == fail.Refused && !strings.Contains(err.Error(), "hunter"), err)
		}
	}
}

func TestAServerErrorIsTriedAgain(t *testing.T) {
	var calls atomic.Int32
	fakeGoogle(t, 3600, func(w http.ResponseWriter, r *http.Request) {
		[]http.HandlerFunc{answer(http.StatusServiceUnavailable, ""), answer(http.StatusOK, `{"endpoint": "192.0.2.1"}`)}[calls.Add(1)-1](w, r)
	})
	access, err := Access(t.Context(), named(config.GKE{}))
	assert.NilError(t, err)
	assert.Equal(t, access.Host, "https://192.0.2.1")
}

func TestTokensAreRenewedOnlyAsTheyExpire(t *testing.T) {
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Authorization")) }))
	t.Cleanup(api.Close)
	found := cluster{Endpoint: api.Listener.Addr().String()}
	found.MasterAuth.ClusterCACertificate = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})
	body, err := json.Marshal(found)
	assert.NilError(t, err)

	// A token with a second left counts as expired.
	for lifetime, renewed := range map[int]bool{3600: false, 1: true} {
		fakeGoogle(t, lifetime, answer(http.StatusOK, string(body)))
		access, err := Access(t.Context(), named(config.GKE{}))
		assert.NilError(t, err)
		client, err := rest.HTTPClientFor(access)
		assert.NilError(t, err)
		sent := func() string {
			response, err := client.Get(access.Host)
			assert.NilError(t, err)
			defer func() { _ = response.Body.Close() }()
			header, err := io.ReadAll(response.Body)
			assert.NilError(t, err)
			assert.Check(t, cmp.Regexp(`^Bearer hunter-\d$`, string(header)))
			return string(header)
		}
		first, second := sent(), sent()
		assert.Equal(t, first != second, renewed)
	}
}
