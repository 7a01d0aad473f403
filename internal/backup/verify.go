package backup

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/backupfile"
	"slipway/internal/config"
	"slipway/internal/distro/base"
	"slipway/internal/fail"
	"slipway/internal/pki"
	"slipway/internal/record"
)

// Verify returns an error unless the backup holds a key for each Secret in its snapshot.
func Verify(file *backupfile.File) error {
	saved, err := StateIn(file)
	if err != nil {
		return err
	}
	contents, err := file.Contents()
	if err != nil {
		return err
	}
	return CheckKeys(file, contents, saved.Secrets.Restoring())
}

// StateIn returns the state that a backup holds.
func StateIn(file *backupfile.File) (*record.State, error) {
	var saved record.State
	if json.Unmarshal(file.Header.Record, &saved) != nil || !saved.Complete() {
		// The decoder's own message could quote a key.
		return nil, fail.Refused.Errorf("the record in %s is damaged", file.Path).Then("use another backup")
	}
	return &saved, nil
}

// CheckKeys refuses data that API servers with these keys could not serve.
func CheckKeys(file *backupfile.File, contents *backupfile.Contents, secrets *pki.Secrets) error {
	unreadable := unreadableSecrets(contents, secrets)
	if len(unreadable) == 0 {
		return nil
	}
	return fail.Refused.Errorf("the key for %d of the Secrets in %s is missing, among them %s", len(unreadable), file.Path, unreadable[0]).
		Then("restore it where the cluster's newest state is, which slipway recover reads from a control plane if it is lost; " +
			"if that lacks the key too, use another backup")
}

// checkKeysBeforeWriting returns an error unless the state can read every Secret in a backup that is being written.
func checkKeysBeforeWriting(file *backupfile.File, st *record.State) error {
	contents, err := file.Contents()
	if err != nil {
		return err
	}
	unreadable := unreadableSecrets(contents, st.Secrets.Restoring())
	if len(unreadable) == 0 {
		return nil
	}
	const text = "no backup was written: the state lacks a key for %d of the cluster's Secrets, among them %s"
	deletion := fmt.Sprintf("slipway ssh %s -- etcdctl --cacert %s --cert %[3]s.crt --key %[3]s.key del %s",
		st.With(config.Etcd)[0], base.CAPath(pki.EtcdCA), base.PKIDir+"/etcd/server", fail.Quote(unreadable[0]))
	return fail.Failed.Errorf(text, len(unreadable), unreadable[0]).
		Then("if a teammate has a newer state, use that; if not, nothing can read those Secrets, so delete each as with `%s`, and back up again", deletion)
}

// unreadableSecrets lists the keys in etcd whose values slipway encrypted with a key that the secrets lack.
// Keys that a distribution makes, and those in a user's own encryption configuration, are not slipway's to hold.
func unreadableSecrets(contents *backupfile.Contents, secrets *pki.Secrets) []string {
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

// IsOwnSnapshot reports whether a bare snapshot holds something that only this cluster's data can.
func IsOwnSnapshot(cfg *config.Cluster, st *record.State, contents *backupfile.Contents) bool {
	if contents.Mark != "" {
		return contents.Mark == base.SnapshotMark(st.UID)
	}
	for _, n := range st.Nodes {
		if slices.Contains(contents.Members, n.EtcdID.String()) {
			return true
		}
	}
	used := slices.Collect(maps.Values(contents.Encrypted))
	for _, prefix := range ciphertextPrefixes(st.Secrets.Restoring()) {
		if slices.Contains(used, prefix) {
			return true
		}
	}
	// A CA that the user gave may be other clusters' too.
	return cfg.PKI.CA == nil && strings.Contains(contents.RootCA, st.Secrets.Cluster.Cert)
}
