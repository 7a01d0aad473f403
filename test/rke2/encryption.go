//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	encryptionPath = credDir + "/encryption-config.json"
	stagePath      = credDir + "/encryption-stage"
	encryptionNote = "rke2.io/encryption-config-hash"
)

type encryptionKey struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret"`
}

func newKey() encryptionKey {
	key := encryptionKey{"aescbckey-" + time.Now().UTC().Format("20060102T150405Z"), make([]byte, 32)}
	_, _ = rand.Read(key.Secret)
	return key
}

func writeKeys(keys ...encryptionKey) error {
	list, err := json.Marshal(keys)
	return errors.Join(err, write(encryptionPath, fmt.Appendf(nil, `{"kind":"EncryptionConfiguration","apiVersion":"apiserver.config.k8s.io/v1",`+
		`"resources":[{"resources":["secrets"],"providers":[{"aescbc":{"keys":%s}},{"identity":{}}]}]}`, list)))
}

func readKeys() ([]encryptionKey, error) {
	var file struct {
		Resources []struct {
			Providers []struct {
				AESCBC struct{ Keys []encryptionKey }
			}
		}
	}
	if err := json.Unmarshal(read(encryptionPath), &file); err != nil {
		return nil, fmt.Errorf("%s: %w", encryptionPath, err)
	}
	return file.Resources[0].Providers[0].AESCBC.Keys, nil
}

func encryptionHash() string { return string(read(stagePath)) + "-" + digest(read(encryptionPath)) }

// mismatch names a server that runs with other keys than this one, if there is one.
func mismatch(ctx context.Context, api client) (string, error) {
	nodes, err := api.nodes(ctx)
	for _, n := range nodes {
		if _, hasAPI := n.Labels[roleAPI]; hasAPI && n.Annotations[encryptionNote] != encryptionHash() {
			return "hash does not match between this server and " + n.Name, nil
		}
	}
	return "", err
}

func encryptionStatus(ctx context.Context) error {
	keys, err := readKeys()
	if err != nil {
		return err
	}
	problem, err := mismatch(ctx, apiAs(adminClient))
	if err != nil {
		return err
	}
	fmt.Printf("Encryption Status: Enabled\nCurrent Rotation Stage: %s\nServer Encryption Hashes: %s\n\n *  AES-CBC  %s\n",
		read(stagePath), cmp.Or(problem, "All hashes match"), keys[0].Name)
	return nil
}

// rotateKeys leaves the other servers unable to read Secrets until they restart.
func rotateKeys(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	cfg, err := loadConfig(configDir, true, nil)
	if err != nil {
		return err
	}
	if cfg.on("disable-etcd") || cfg.on("disable-apiserver") {
		return errors.New("the stand-in rotates keys only on a server with both etcd and an API server")
	}
	keys, err := readKeys()
	if err != nil {
		return err
	}
	api := apiAs(adminClient)
	if problem, err := mismatch(ctx, api); err != nil {
		return err
	} else if problem != "" {
		return errors.New(problem)
	}
	db, err := dialEtcd(localEtcd)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	// The old key stays for what other servers write before they restart.
	if err := errors.Join(writeKeys(append([]encryptionKey{newKey()}, keys...)...), write(stagePath, []byte("reencrypt_finished"))); err != nil {
		return err
	}
	if err := saveBootstrap(ctx, db, cfg.passwords().server); err != nil {
		return err
	}
	// The supervisor starts it again, which is sooner than it would reload the file.
	stop("kube-apiserver")
	if err := until(ctx, "Secrets to be rewritten", func(ctx context.Context) error { return rewriteSecrets(ctx, api) }); err != nil {
		return err
	}
	note := map[string]any{"annotations": map[string]string{encryptionNote: encryptionHash()}}
	if err := api.patchMetadata(ctx, nodesPath+"/"+cfg.nodeName(), note); err != nil {
		return err
	}
	fmt.Println("keys rotated, reencryption finished")
	return nil
}

func rewriteSecrets(ctx context.Context, api client) error {
	var secrets corev1.SecretList
	if err := api.get(ctx, "/api/v1/secrets", &secrets); err != nil {
		return err
	}
	for _, secret := range secrets.Items {
		if err := api.do(ctx, http.MethodPut, "/api/v1/namespaces/"+secret.Namespace+"/secrets/"+secret.Name, "json", secret, nil); err != nil {
			return err
		}
	}
	return nil
}
