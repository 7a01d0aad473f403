//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// As in RKE2, the command secrets-encrypt only asks the running server. The pass over the Secrets ends with that server,
// and one that fails leaves the Node at reencrypt_active. Other servers get new keys only when they restart.

const encryptRoute = "/v1-rke2/encrypt/"

type encryptionState struct {
	Stage     string `json:"stage"`
	ActiveKey string `json:"activekey"`
	HashMatch bool   `json:"hashmatch,omitempty"`
	HashError string `json:"hasherror,omitempty"`
}

func secretsEncrypt(ctx context.Context, verb string, flags []string) error {
	server := newClient("https://127.0.0.1:9345", clientTLS(read(agentServerCA), ""))
	server.http.Timeout = 70 * time.Second
	password := passwordOf(strings.TrimSpace(string(read(serverDir+"/token"))), "server")
	server.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte("server:"+password))
	var state encryptionState
	path := fmt.Sprintf("%s%s?force=%t", encryptRoute, verb, slices.Contains(flags, "--force"))
	if err := server.do(ctx, http.MethodPut, path, "json", nil, &state); err != nil {
		return err
	}
	switch {
	case verb != "status":
		fmt.Println(verb, "completed successfully")
	case slices.Equal(flags, []string{"--output", "json"}):
		text, _ := json.MarshalIndent(state, "", "\t")
		fmt.Println(string(text))
	default:
		fmt.Printf("Encryption Status: Enabled\nCurrent Rotation Stage: %s\nServer Encryption Hashes: %s\n\n *  %s\n",
			state.Stage, cmp.Or(state.HashError, "All hashes match"), state.ActiveKey)
	}
	return nil
}

// encryptHandler works under the server's context, so what it starts outlasts the request.
func (n *node) encryptHandler(ctx context.Context) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); !n.passwords.admitsServer(user, password) {
			http.Error(w, errNotAuthorized.text, errNotAuthorized.code)
			return
		}
		state, err := n.encryptionState(ctx)
		if verb := r.PathValue("verb"); err == nil && verb != "status" {
			err = n.changeKeys(ctx, state, verb, r.FormValue("force") == "true")
		}
		if err != nil {
			log.Print(err)
			http.Error(w, "see server log for details", http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(state)
	}
}

func (n *node) encryptionState(ctx context.Context) (state encryptionState, _ error) {
	keys, err := readKeys()
	if err != nil {
		return state, err
	}
	nodes, err := n.admin.nodes(ctx)
	if err != nil {
		return state, err
	}
	nodes = slices.DeleteFunc(nodes, func(other corev1.Node) bool { return other.Labels[roleAPI] == "" })
	for _, other := range nodes {
		if other.Name == n.name {
			state.Stage, _, _ = strings.Cut(other.Annotations[encryptionNote], "-")
		}
		if other.Annotations[encryptionNote] != nodes[0].Annotations[encryptionNote] {
			state.HashError = fmt.Sprintf("hash does not match between %s and %s", nodes[0].Name, other.Name)
		}
	}
	if state.Stage == "" {
		return state, errors.New("cannot manage secrets encryption on non control-plane node " + n.name)
	}
	state.ActiveKey, state.HashMatch = "AES-CBC "+keys[0].Name, state.HashError == ""
	return state, nil
}

func (n *node) changeKeys(ctx context.Context, state encryptionState, verb string, force bool) error {
	const atRest = "start reencrypt_finished"
	follows := map[string]string{"prepare": atRest, "rotate": "prepare", "reencrypt": "rotate", "rotate-keys": atRest}[verb]
	keys, err := readKeys()
	switch {
	case err != nil:
		return err
	case follows == "":
		return errors.New("unknown stage " + verb)
	case force:
	case !state.HashMatch:
		return errors.New(state.HashError)
	case !among(follows, state.Stage):
		return errors.New("incorrect stage: " + state.Stage)
	}
	last := len(keys) - 1
	switch verb {
	case "prepare":
		return n.saveKeys(ctx, verb, append(keys, newKey()))
	case "rotate":
		return n.saveKeys(ctx, verb, slices.Concat(keys[last:], keys[:last]))
	}
	if err := n.publishStage(ctx, "reencrypt_active"); err != nil {
		return err
	}
	if verb == "reencrypt" {
		go func() { log.Print("reencryption has ended: ", n.reencrypt(ctx)) }()
		return nil
	}
	if err := writeKeys(append([]encryptionKey{newKey()}, keys...)...); err != nil {
		return err
	}
	// The supervisor starts it again, which is sooner than it would reload the file.
	stop("kube-apiserver")
	if err := n.admin.await(ctx, "the API server", "/readyz"); err != nil {
		return err
	}
	return n.reencrypt(ctx)
}

func (n *node) publishStage(ctx context.Context, stage string) error {
	note := map[string]any{"annotations": map[string]string{encryptionNote: stageHash(stage)}}
	return n.admin.patchMetadata(ctx, nodesPath+"/"+n.name, note)
}

func (n *node) saveKeys(ctx context.Context, stage string, keys []encryptionKey) error {
	if err := writeKeys(keys...); err != nil {
		return err
	}
	if err := errors.Join(n.publishStage(ctx, stage), write(stagePath, []byte(stageHash(stage)))); err != nil {
		return err
	}
	return saveBootstrap(ctx, n.db, n.passwords.server)
}

// reencrypt writes each Secret once, five a second, and then drops the last key whatever has been written meanwhile.
func (n *node) reencrypt(ctx context.Context) error {
	var secrets corev1.SecretList
	if err := n.admin.get(ctx, "/api/v1/secrets", &secrets); err != nil {
		return err
	}
	for _, secret := range secrets.Items {
		err := n.admin.do(ctx, http.MethodPut, "/api/v1/namespaces/"+secret.Namespace+"/secrets/"+secret.Name, "json", secret, nil)
		if err != nil && !hasStatus(err, http.StatusConflict) {
			event := corev1.Event{
				InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: n.name},
				Type:           corev1.EventTypeWarning, Reason: "SecretsUpdateError", Message: "failed to update secret: " + err.Error(),
			}
			event.GenerateName = n.name + "."
			return errors.Join(err, n.admin.do(ctx, http.MethodPost, "/api/v1/namespaces/default/events", "json", event, nil))
		}
		pause(ctx, 200*time.Millisecond)
	}
	keys, err := readKeys()
	if err != nil {
		return err
	}
	return n.saveKeys(ctx, "reencrypt_finished", keys[:len(keys)-1])
}
