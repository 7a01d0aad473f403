package artifact

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"

	"slipway/internal/fail"
)

const (
	addonFiles = "file/"
	// shelfLimit allows for the index of a large chart repository.
	shelfLimit = 128 << 20
)

// ErrOffline is the answer of a Shelf that may contact nothing.
var ErrOffline = errors.New("it would have to be downloaded")

// Shelf supplies the charts and manifests of add-ons: from the bundle, else from the cache, else from their sites.
type Shelf struct {
	// Keep lets it write to the cache.
	Keep bool
	// Offline keeps it from downloading.
	Offline bool

	bundle           *Bundle
	mirrored, direct *Downloads
	taking           locks
	taken            sync.Map
}

// NewShelf touches neither the disk nor the network. The bundle may be nil.
func NewShelf(bundle *Bundle, o Options) *Shelf {
	s := &Shelf{bundle: bundle, mirrored: NewDownloads(o)}
	o.Mirror = ""
	s.direct = NewDownloads(o)
	return s
}

// Site says how a download is made.
type Site struct {
	// Pinned is set for what slipway itself has chosen. Only that goes through the mirror.
	Pinned bool
	Login  *url.Userinfo
}

func (s *Shelf) downloads(site Site) *Downloads {
	if site.Pinned {
		return s.mirrored
	}
	return s.direct
}

// Get returns what the key names, which never changes, and calls download if it is not at hand. The key holds no credentials.
func (s *Shelf) Get(ctx context.Context, key string, download func(context.Context) ([]byte, error)) ([]byte, error) {
	unlock, err := s.taking.lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if content, ok := s.taken.Load(key); ok {
		return content.([]byte), nil
	}
	content, err := s.obtain(ctx, Ref{Name: addonFiles + key}, download)
	if err == nil {
		s.taken.Store(key, content)
	}
	return content, err
}

func (s *Shelf) obtain(ctx context.Context, ref Ref, download func(context.Context) ([]byte, error)) ([]byte, error) {
	if s.bundle.holds(ref) {
		file, err := s.bundle.Fetch(ctx, ref)
		if err != nil {
			return nil, err
		}
		return os.ReadFile(file.Path)
	}
	cache := s.direct.cache
	if e, ok, _ := s.direct.cached(ref); ok {
		if file, err := cache.open(ctx, e); err == nil {
			return os.ReadFile(file.Path)
		}
	}
	if s.Offline {
		return nil, ErrOffline
	}
	content, err := download(ctx)
	if err != nil || !s.Keep || s.direct.unusable != nil {
		return content, err
	}
	// Without the cache, the next run only downloads it again.
	if e, err := cache.put(ref, copying(bytes.NewReader(content))); err == nil {
		_ = cache.record(ctx, index{Artifacts: []entry{e}})
	}
	return content, nil
}

// URL is Get for an address whose content has that digest.
func (s *Shelf) URL(ctx context.Context, address, digest string) ([]byte, error) {
	return s.Get(ctx, "sha256:"+digest, func(ctx context.Context) ([]byte, error) { return s.Download(ctx, Site{}, address, digest) })
}

// Release is Get for a file that slipway pins. It is checked against the list of checksums, if its project publishes one.
func (s *Shelf) Release(ctx context.Context, address, checksums string) ([]byte, error) {
	return s.Get(ctx, address, func(ctx context.Context) (_ []byte, err error) {
		var digest string
		if checksums != "" {
			if digest, err = s.mirrored.publishedDigest(ctx, asset{url: address, checksumURL: checksums}); err != nil {
				return nil, explainSite(err)
			}
		}
		return s.Download(ctx, Site{Pinned: true}, address, digest)
	})
}

// Download asks the site each time. It refuses content with another digest, if one is given.
func (s *Shelf) Download(ctx context.Context, site Site, address, digest string) ([]byte, error) {
	location, err := url.Parse(address)
	if err != nil {
		return nil, fail.Refused.Errorf("%w", errors.Unwrap(err)).Then("correct the address")
	}
	location.User = site.Login
	var content bytes.Buffer
	d := s.downloads(site)
	err = d.retry(ctx, func() error {
		content.Reset()
		return d.get(ctx, location.String(), &content, shelfLimit)
	})
	if err != nil {
		return nil, explainSite(err)
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(content.Bytes())); digest != "" && got != digest {
		location.User, location.RawQuery = nil, ""
		return nil, fail.Refused.Errorf("%s has digest %s, not %s", location, got, digest).Then("find out why it differs before you trust it")
	}
	return content.Bytes(), nil
}

// explainSite tells a site that is away, which is a failure, from one that answers no.
func explainSite(err error) error {
	if isNetwork(err) || isTransient(err) {
		return fail.Failed.Errorf("%w", err).Then("check the network, proxy and mirror, then try again; with no network, use slipway bundle")
	}
	return fail.Refused.Errorf("%w", err).Then("check the address, the version and any login")
}
