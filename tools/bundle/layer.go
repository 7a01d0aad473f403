package main

import (
	"archive/tar"
	"bytes"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// A member of a layer belongs to root and has no time, so that equal inputs give equal digests.
type member struct {
	header  tar.Header
	content []byte
	// part names the built file that supplies the content, if any.
	part string
}

func program(path, part string) member {
	return member{header: tar.Header{Typeflag: tar.TypeReg, Name: path, Mode: 0o755}, part: part}
}

func text(path, content string) member {
	return member{header: tar.Header{Typeflag: tar.TypeReg, Name: path, Mode: 0o644}, content: []byte(content)}
}

func folder(path string, mode int64) member {
	return member{header: tar.Header{Typeflag: tar.TypeDir, Name: path + "/", Mode: mode}}
}

func link(path, target string) member {
	return member{header: tar.Header{Typeflag: tar.TypeSymlink, Name: path, Linkname: target, Mode: 0o777}}
}

func (p parts) layer(members ...member) (v1.Layer, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, m := range members {
		if m.part != "" {
			var err error
			if m.content, err = p.read(m.part); err != nil {
				return nil, err
			}
		}
		m.header.Size = int64(len(m.content))
		if err := w.WriteHeader(&m.header); err != nil {
			return nil, err
		}
		if _, err := w.Write(m.content); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(archive.Bytes())), nil
	}, tarball.WithCompressedCaching)
}
