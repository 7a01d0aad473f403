package artifact

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
)

// extract stores the wanted members of a .tar.gz that expands to at most limit bytes.
// Names in the archive only select members and never become paths, so nothing can land outside the store.
func (s *store) extract(archive io.Reader, members map[string]Ref, limit int64) ([]entry, error) {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return nil, err
	}
	var entries []entry
	files := tar.NewReader(unzipped)
	left := limit
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		// Declared sizes count, because a sparse member expands beyond its bytes in the stream; so do headers.
		const headerSize = 512
		size := max(header.Size, 0)
		if size > left-headerSize {
			return nil, fmt.Errorf("it expands to more than %d bytes", limit)
		}
		left -= size + headerSize
		ref, wanted := members[path.Clean(header.Name)]
		if !wanted || header.Typeflag != tar.TypeReg {
			continue
		}
		e, err := s.put(ref, copying(files))
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
}
