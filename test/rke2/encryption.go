//go:build linux

package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

const (
	encryptionPath = credDir + "/encryption-config.json"
	// stagePath holds STAGE-DIGEST, and no JSON.
	stagePath      = credDir + "/encryption-state.json"
	encryptionNote = "rke2.io/encryption-config-hash"
)

type encryptionKey struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret"`
}

func newKey() encryptionKey {
	key := encryptionKey{"aescbckey-" + time.Now().UTC().Format(time.RFC3339), make([]byte, 32)}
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

// stageHash is what a server publishes on its Node when it reaches the stage.
func stageHash(stage string) string { return stage + "-" + digest(read(encryptionPath)) }
