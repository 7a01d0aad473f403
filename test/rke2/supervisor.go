//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"strings"
	"time"

	"golang.org/x/mod/semver"
	corev1 "k8s.io/api/core/v1"
)

const passwordSuffix = ".node-password.rke2"

var errNotAuthorized = statusError{http.StatusUnauthorized, "not authorized"}

// serve answers on 9345 for as long as the program runs.
func (n *node) serve(ctx context.Context) error {
	pair, err := loadPair(apiServing)
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", ":9345", &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequestClientCert})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/ping", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "pong") })
	mux.HandleFunc("/cacerts", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(read(serverCA + ".crt")) })
	mux.Handle("POST "+serverRoute, joinHandler(n.admitServer))
	mux.Handle("POST "+agentRoute, joinHandler(n.admitAgent))
	mux.Handle("PUT "+encryptRoute+"{verb}", n.encryptHandler(ctx))
	// A load balancer's health checks would fill the journal with failed handshakes.
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { log.Print(server.Serve(listener)) }()
	return nil
}

type joinHandler func(*http.Request, joinRequest) (joinReply, error)

func (admit joinHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request joinRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	switch reply, err := admit(r, request); {
	case errors.Is(err, errNotAuthorized):
		http.Error(w, errNotAuthorized.text, errNotAuthorized.code)
	case rejected(err):
		http.Error(w, err.Error(), http.StatusForbidden)
	case err != nil:
		http.Error(w, "runtime core not ready: "+err.Error(), http.StatusServiceUnavailable)
	default:
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func (n *node) admitServer(r *http.Request, _ joinRequest) (joinReply, error) {
	reply := joinReply{Settings: n.settings}
	if user, password, _ := r.BasicAuth(); !n.passwords.admitsServer(user, password) {
		return reply, errNotAuthorized
	}
	list, err := n.db.MemberList(r.Context())
	if err != nil {
		return reply, err
	}
	for _, member := range list.Members {
		if !member.IsLearner {
			reply.EtcdEndpoints = append(reply.EtcdEndpoints, member.ClientURLs...)
		}
	}
	reply.Sealed, err = storedBootstrap(r.Context(), n.db)
	return reply, err
}

func (n *node) admitAgent(r *http.Request, request joinRequest) (reply joinReply, err error) {
	if err := n.authenticateAgent(r, request.Name); err != nil {
		return reply, err
	}
	if semver.Compare(semver.MajorMinor(request.Version), semver.MajorMinor(version())) > 0 {
		return reply, reject("agent %s is newer than server %s: upgrade the servers first", request.Version, version())
	}
	if err := n.checkPassword(r.Context(), request.Name, request.Password); err != nil {
		return reply, err
	}
	reply = joinReply{Settings: n.settings, Files: agentAuthorities()}
	for _, l := range nodeLeaves(request.Name, request.Addresses) {
		if err := l.issue(reply.Files); err != nil {
			return reply, err
		}
	}
	reply.APIServers, err = n.apiServers(r.Context())
	return reply, err
}

func agentAuthorities() map[string][]byte {
	return map[string][]byte{agentServerCA: read(serverCA + ".crt"), agentClientCA: read(clientCA + ".crt")}
}

// authenticateAgent takes a password, the kubelet's certificate while its Node exists, or a bootstrap token.
func (n *node) authenticateAgent(r *http.Request, name string) error {
	if user, password, _ := r.BasicAuth(); n.passwords.admitsAgent(user, password) {
		return nil
	}
	if chain := r.TLS.PeerCertificates; len(chain) > 0 && chain[0].Subject.CommonName == "system:node:"+name {
		options := x509.VerifyOptions{Roots: pool(read(clientCA + ".crt")), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		if _, err := chain[0].Verify(options); err == nil {
			if err := n.admin.get(r.Context(), nodesPath+"/"+name, nil); !hasStatus(err, http.StatusNotFound) {
				return err
			}
		}
	}
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !bootstrapToken.MatchString(bearer) {
		return errNotAuthorized
	}
	var secret corev1.Secret
	if err := n.admin.get(r.Context(), secretsPath+"/bootstrap-token-"+bearer[:6], &secret); err != nil && !hasStatus(err, http.StatusNotFound) {
		return err
	}
	if !admitsToken(secret, bearer) {
		return errNotAuthorized
	}
	return nil
}

func admitsToken(secret corev1.Secret, bearer string) bool {
	field := func(key string) string { return string(secret.Data[key]) }
	if field("expiration") != "" {
		if expiry, err := time.Parse(time.RFC3339, field("expiration")); err != nil || time.Now().After(expiry) {
			return false
		}
	}
	return secret.Type == corev1.SecretTypeBootstrapToken && field("usage-bootstrap-authentication") == "true" &&
		field("token-id")+"."+field("token-secret") == bearer
}

// checkPassword records the password of a name that has none.
func (n *node) checkPassword(ctx context.Context, name, password string) error {
	var secret corev1.Secret
	hash := digest([]byte(password))
	err := n.admin.get(ctx, secretsPath+"/"+name+passwordSuffix, &secret)
	if hasStatus(err, http.StatusNotFound) {
		secret.Name, secret.Type, secret.Data = name+passwordSuffix, passwordType, map[string][]byte{"hash": []byte(hash)}
		return n.admin.do(ctx, http.MethodPost, secretsPath, "json", secret, nil)
	}
	if err == nil && string(secret.Data["hash"]) != hash {
		return reject("Node password rejected, duplicate hostname or contents of '/etc/rancher/node/password' may not match server node-passwd entry")
	}
	return err
}
