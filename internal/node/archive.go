package node

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"time"
)

// Archive returns the files as a .tar.gz, to be unpacked at the root.
func Archive(files []File) ([]byte, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archiver := tar.NewWriter(zipper)
	var err error
	for _, f := range files {
		// tar warns of a time as old as the epoch.
		header := &tar.Header{Name: f.Path[1:], Mode: int64(f.Mode), Size: int64(len(f.Content)), ModTime: time.Unix(1e9, 0)}
		err = errors.Join(err, archiver.WriteHeader(header))
		_, writeErr := archiver.Write(f.Content)
		err = errors.Join(err, writeErr)
	}
	err = errors.Join(err, archiver.Close(), zipper.Close())
	return packed.Bytes(), err
}
