package cluster

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"slipway/internal/backup"
	"slipway/internal/distro/base"
	"slipway/internal/fail"
	"slipway/internal/pki"
)

var errMissingKey = errors.New("the state lacks a key")

// VerifyBackup returns an error unless the backup holds a key for each Secret in its snapshot.
func VerifyBackup(file *backup.File) error {
	saved, err := recordIn(file)
	if err != nil {
		return err
	}
	contents, err := file.Contents()
	if err != nil {
		return err
	}
	return refuseUnreadableSecrets(file, contents, saved.Secrets.Restoring())
}

// holdsKeysFor returns an error unless the state can read every Secret in a backup that is being written.
func (r *record) holdsKeysFor(file *backup.File) error {
	contents, err := file.Contents()
	if err != nil {
		return err
	}
	unreadable := unreadableSecrets(contents, r.Secrets.Restoring())
	if len(unreadable) == 0 {
		return nil
	}
	return fail.Failed.Errorf("no backup was written: %w for %d of the cluster's Secrets, among them %s", errMissingKey, len(unreadable), unreadable[0]).
		Then("use the cluster's newest state, which slipway recover reads from a control plane; if that lacks the key too, delete those Secrets with etcdctl del")
}

// recordIn returns the state that a backup holds.
func recordIn(file *backup.File) (*record, error) {
	var saved record
	// The decoder's own message could quote a key.
	if json.Unmarshal(file.Header.Record, &saved) != nil || !saved.whole() {
		return nil, fail.Refused.Errorf("the record in %s is damaged", file.Path).Then("use another backup")
	}
	return &saved, nil
}

// refuseUnreadableSecrets refuses data that API servers with these keys could not serve.
func refuseUnreadableSecrets(file *backup.File, contents *backup.Contents, secrets *pki.Secrets) error {
	unreadable := unreadableSecrets(contents, secrets)
	if len(unreadable) == 0 {
		return nil
	}
	return fail.Refused.Errorf("the key for %d of the Secrets in %s is missing, among them %s", len(unreadable), file.Path, unreadable[0]).
		Then("restore it where the cluster's newest state is, which slipway recover reads from a control plane; or use another backup")
}

// unreadableSecrets lists the keys in etcd whose values slipway encrypted with a key that the secrets lack.
// Keys that a Supervisor makes, and those in a user's own encryption configuration, are not slipway's to hold.
func unreadableSecrets(contents *backup.Contents, secrets *pki.Secrets) []string {
	held := ciphertextPrefixes(secrets)
	var unreadable []string
	for key, prefix := range contents.Encrypted {
		if base.IsOwnCiphertext(prefix) && !slices.Contains(held, prefix) {
			unreadable = append(unreadable, key)
		}
	}
	slices.Sort(unreadable)
	return unreadable
}

func ciphertextPrefixes(secrets *pki.Secrets) []string {
	var prefixes []string
	for _, key := range secrets.EncryptionKeys() {
		prefixes = append(prefixes, base.CiphertextPrefix(key))
	}
	return prefixes
}

// isOwnSnapshot reports whether a bare snapshot holds something that only this cluster's data can.
func (c *Cluster) isOwnSnapshot(contents *backup.Contents) bool {
	r := c.ledger.read()
	if contents.Mark != "" {
		return contents.Mark == base.SnapshotMark(r.UID)
	}
	for _, n := range r.Nodes {
		if slices.Contains(contents.Members, n.EtcdID.String()) {
			return true
		}
	}
	used := slices.Collect(maps.Values(contents.Encrypted))
	for _, prefix := range ciphertextPrefixes(r.Secrets.Restoring()) {
		if slices.Contains(used, prefix) {
			return true
		}
	}
	// A CA that the user gave may be other clusters' too.
	return c.config.PKI.CA == nil && strings.Contains(contents.RootCA, r.Secrets.Cluster.Cert)
}
