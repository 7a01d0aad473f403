//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"os"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	bootstrapFolder = "/bootstrap/"
	// sealMark starts sealed data, and a newline ends it, so that it can be found in a snapshot without starting etcd.
	sealMark   = "rke2-sealed-bootstrap:"
	passwdPath = credDir + "/passwd"
)

var errOtherToken = reject("bootstrap data already found and encrypted with different token")

func authorityFiles() []string {
	paths := []string{serviceKey}
	for _, ca := range []string{serverCA, clientCA, headerCA, etcdCA, peerCA} {
		paths = append(paths, ca+".crt", ca+".key")
	}
	return paths
}

// bootstrap is what all servers share.
type bootstrap struct {
	Saved time.Time
	Files map[string]bootstrapFile
}

type bootstrapFile struct {
	Time    time.Time
	Content []byte
}

func sealer(password string) cipher.AEAD {
	key := sha256.Sum256([]byte("seal " + password))
	// Neither fails for a key of this size.
	block, _ := aes.NewCipher(key[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func (b bootstrap) seal(password string) string {
	plain, _ := json.Marshal(b)
	return sealMark + base64.StdEncoding.EncodeToString(sealer(password).Seal(nil, nil, plain, nil)) + "\n"
}

// unseal returns the newest bootstrap data within content that the password opens.
func unseal(content []byte, password string) (newest bootstrap, _ error) {
	for _, part := range bytes.Split(content, []byte(sealMark))[1:] {
		text, _, _ := bytes.Cut(part, []byte("\n"))
		sealed, _ := base64.StdEncoding.AppendDecode(nil, text)
		var b bootstrap
		if plain, err := sealer(password).Open(nil, nil, sealed, nil); err == nil && json.Unmarshal(plain, &b) == nil && b.Saved.After(newest.Saved) {
			newest = b
		}
	}
	if newest.Saved.IsZero() {
		return newest, errOtherToken
	}
	return newest, nil
}

// reconcile writes the files. Unless forced, it refuses to replace one that was changed on disk.
func (b bootstrap) reconcile(force bool) error {
	for path, file := range b.Files {
		info, err := os.Stat(path)
		if !force && err == nil && !bytes.Equal(read(path), file.Content) && info.ModTime().Sub(file.Time) >= 3*time.Second {
			return reject("%s newer than datastore and could cause a cluster outage. Remove the file(s) from disk and restart to be recreated from datastore", path)
		}
	}
	for path, file := range b.Files {
		if err := write(path, file.Content); err != nil {
			return err
		}
	}
	return nil
}

func saveBootstrap(ctx context.Context, db *clientv3.Client, password string) error {
	b := bootstrap{Saved: time.Now(), Files: map[string]bootstrapFile{}}
	for _, path := range append(authorityFiles(), passwdPath, encryptionPath, stagePath) {
		info, err := os.Stat(path)
		if err != nil {
			return rejection{err}
		}
		b.Files[path] = bootstrapFile{info.ModTime(), read(path)}
	}
	_, err := db.Put(ctx, bootstrapFolder+digest([]byte(password))[:12], b.seal(password))
	return err
}

func storedBootstrap(ctx context.Context, db *clientv3.Client) ([]byte, error) {
	reply, err := db.Get(ctx, bootstrapFolder, clientv3.WithPrefix())
	if err != nil || len(reply.Kvs) == 0 {
		return nil, err
	}
	return reply.Kvs[0].Value, nil
}

// syncBootstrap fills a new datastore from the disk, and otherwise the disk from the datastore.
func (n *node) syncBootstrap(ctx context.Context) error {
	sealed, err := storedBootstrap(ctx, n.db)
	if err != nil {
		return err
	}
	var b bootstrap
	if sealed != nil {
		if b, err = unseal(sealed, n.passwords.server); err != nil {
			return err
		}
	}
	if err := write(passwdPath, n.passwords.file()); err != nil {
		return err
	}
	if sealed != nil {
		return b.reconcile(false)
	}
	if !exists(encryptionPath) {
		err = writeKeys(newKey())
	}
	if err := errors.Join(err, write(stagePath, []byte(stageHash("start")))); err != nil {
		return err
	}
	return saveBootstrap(ctx, n.db, n.passwords.server)
}
