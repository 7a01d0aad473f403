package artifact

import "context"

// Fallback is a Source that takes what a bundle holds undamaged, and all else from another.
type Fallback struct {
	Bundle *Bundle
	Other  Source
}

// Resolve implements Source.
func (f Fallback) Resolve(ctx context.Context, want Versions) (Versions, error) {
	resolved, err := f.Bundle.Resolve(ctx, want)
	if err != nil {
		return f.Other.Resolve(ctx, want)
	}
	return resolved, nil
}

// Check implements Source.
func (f Fallback) Check(ctx context.Context, ref Ref) error {
	return f.sourceOf(ctx, ref).Check(ctx, ref)
}

// Fetch implements Source.
func (f Fallback) Fetch(ctx context.Context, ref Ref) (File, error) {
	return f.sourceOf(ctx, ref).Fetch(ctx, ref)
}

// HoldsImages is true, as for the bundle.
func (Fallback) HoldsImages() bool { return true }

func (f Fallback) sourceOf(ctx context.Context, ref Ref) Source {
	if f.Bundle.intact(ctx, ref) {
		return f.Bundle
	}
	return f.Other
}
