//go:build linux

package main

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
)

const serverPrograms = "etcd etcdutl kube-apiserver kube-controller-manager kube-scheduler kubectl"

// payload is the first member of the core archive. The rest are bin/PROGRAM and images/NAME.tar.
type payload struct {
	Version, Pause, CoreDNS, Busybox string

	dir string
}

func imageArchive(set string) string { return agentDir + "/images/rke2-images-" + set + ".tar.zst" }

func needImages(set string) error {
	if set != "none" && !exists(imageArchive(set)) {
		return fmt.Errorf("failed to pull the images of %s: no registry can be reached, and there is no %s", set, imageArchive(set))
	}
	return nil
}

// unpack leaves out what an agent never runs, to spare the disk that all test machines share.
func unpack(server bool) (p payload, _ error) {
	if err := needImages("core"); err != nil {
		return p, err
	}
	file, err := os.Open(imageArchive("core"))
	if err != nil {
		return p, err
	}
	defer func() { _ = file.Close() }()
	stream, err := zstd.NewReader(file, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return p, err
	}
	defer stream.Close()
	archive := tar.NewReader(stream)
	if _, err = archive.Next(); err == nil {
		err = json.NewDecoder(archive).Decode(&p)
	}
	if err != nil {
		return p, fmt.Errorf("%s: %w", file.Name(), err)
	}
	if p.Version != version() {
		return p, fmt.Errorf("failed to pull rke2-runtime %s: %s holds %s", version(), file.Name(), p.Version)
	}
	p.dir = fmt.Sprintf("%s/data/%s", rootDir, digest(fmt.Append(nil, p, server))[:12])
	if !exists(p.dir) {
		if err := extract(archive, p.dir, server); err != nil {
			return p, err
		}
	}
	if err := errors.Join(os.RemoveAll(binDir+".new"), os.Symlink(p.dir+"/bin", binDir+".new")); err != nil {
		return p, err
	}
	return p, os.Rename(binDir+".new", binDir)
}

func extract(archive *tar.Reader, dir string, server bool) error {
	partial := dir + ".partial"
	if err := errors.Join(os.MkdirAll(partial+"/bin", 0o755), os.MkdirAll(partial+"/images", 0o755)); err != nil {
		return err
	}
	for {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return os.Rename(partial, dir)
		} else if err != nil {
			return err
		}
		if !filepath.IsLocal(member.Name) || !server && among(serverPrograms, filepath.Base(member.Name)) {
			continue
		}
		out, err := os.OpenFile(filepath.Join(partial, member.Name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, archive)
		if err := errors.Join(err, out.Close()); err != nil {
			return err
		}
	}
}

func (p payload) removeOthers() (err error) {
	dirs, _ := filepath.Glob(rootDir + "/data/*")
	for _, dir := range dirs {
		if dir != p.dir {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return err
}
