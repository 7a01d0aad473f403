package artifact

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
)

// Packer keeps compressed copies of programs, which are a third of the size to send.
type Packer struct {
	store store
	// turn lets one file be compressed at a time, which bounds memory and never repeats work.
	turn locks
}

// NewPacker returns a Packer that keeps its copies in dir.
func NewPacker(dir string) *Packer { return &Packer{store: store{dir: dir}} }

// Pack returns the path of the file in zstd form. The frame's checksum lets the receiver notice a damaged copy.
func (p *Packer) Pack(ctx context.Context, file File) (string, error) {
	path := filepath.Join(p.store.dir, file.SHA256+".zst")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	unlock, err := p.turn.lock(ctx, "")
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	staged, err := p.store.stage(func(w io.Writer) error { return compress(w, file.Path) })
	if err != nil {
		return "", err
	}
	defer staged.discard()
	return path, staged.moveTo(path, 0o644)
}

func compress(w io.Writer, path string) error {
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	encoder, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	if err != nil {
		return err
	}
	if _, err := encoder.ReadFrom(source); err != nil {
		return err
	}
	return encoder.Close()
}
