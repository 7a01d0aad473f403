// Package artifact supplies the programs and images that nodes run, verified, from official downloads or a bundle.
package artifact

import "context"

// File is a verified local file: an executable, or an image archive that ctr, docker and podman load as Ref.Image.
type File struct {
	Path   string
	SHA256 string
	Size   int64
}

// Source is where artifacts come from. It is safe for concurrent use.
type Source interface {
	// Resolve fills in the versions that are empty or a bare minor, and keeps the others. It writes nothing.
	Resolve(ctx context.Context, want Versions) (Versions, error)
	// Check reports whether ref can be had. It writes nothing.
	Check(ctx context.Context, ref Ref) error
	// Fetch returns ref as a local file whose digest this process has verified.
	Fetch(ctx context.Context, ref Ref) (File, error)
	// HoldsImages reports whether images must be sent to nodes, which otherwise pull them.
	HoldsImages() bool
}
