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
	// chartSizeLimit allows for the index of a large chart repository.
	chartSizeLimit = 128 << 20
)

// ErrOffline is the answer of a ChartCache that may contact nothing.
var ErrOffline = errors.New("it would have to be downloaded")

// ChartCache supplies the charts and manifests of add-ons: from the bundle, else from the cache, else from their sites.
type ChartCache struct {
	// Keep lets it write to the cache.
	Keep bool
	// Offline keeps it from downloading.
	Offline bool
	// Repairs lets it download what the bundle holds damaged.
	Repairs bool

	bundle           *Bundle
	mirrored, direct *Downloads
	taking           locks
	taken            sync.Map
}

// NewChartCache returns a cache. It touches neither the disk nor the network. The bundle may be nil.
func NewChartCache(bundle *Bundle, o Options) *ChartCache {
	s := &ChartCache{bundle: bundle, mirrored: NewDownloads(o)}
	o.Mirror = ""
	s.direct = NewDownloads(o)
	return s
}

// Access says how a download reaches its server: through the mirror or not, and with which login.
type Access struct {
	// Pinned is set for what slipway itself has chosen. Only that goes through the mirror.
	Pinned bool
	Login  *url.Userinfo
}

func (c *ChartCache) downloads(access Access) *Downloads {
	if access.Pinned {
		return c.mirrored
	}
	return c.direct
}

// Get returns what the key names, which never changes, and calls download if it is not at hand. The key holds no credentials.
func (c *ChartCache) Get(ctx context.Context, key string, download func(context.Context) ([]byte, error)) ([]byte, error) {
	unlock, err := c.taking.lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if content, ok := c.taken.Load(key); ok {
		return content.([]byte), nil
	}
	content, err := c.obtain(ctx, Ref{Name: addonFiles + key}, download)
	if err == nil {
		c.taken.Store(key, content)
	}
	return content, err
}

func (c *ChartCache) obtain(ctx context.Context, ref Ref, download func(context.Context) ([]byte, error)) ([]byte, error) {
	if c.takesFromBundle(ctx, ref) {
		file, err := c.bundle.Fetch(ctx, ref)
		if err != nil {
			return nil, err
		}
		return os.ReadFile(file.Path)
	}
	cache := c.direct.cache
	if e, ok, _ := c.direct.cached(ref); ok {
		if file, err := cache.open(ctx, e); err == nil {
			return os.ReadFile(file.Path)
		}
	}
	if c.Offline {
		return nil, ErrOffline
	}
	content, err := download(ctx)
	if err != nil || !c.Keep || c.direct.unusable != nil {
		return content, err
	}
	// Without the cache, the next run only downloads it again.
	if e, err := cache.put(ref, copying(bytes.NewReader(content))); err == nil {
		_ = cache.record(ctx, index{Artifacts: []entry{e}})
	}
	return content, nil
}

// URL returns the file at the address, which must have that digest.
func (c *ChartCache) URL(ctx context.Context, address, digest string) ([]byte, error) {
	return c.Get(ctx, "sha256:"+digest, func(ctx context.Context) ([]byte, error) { return c.Download(ctx, Access{}, address, digest) })
}

// Release returns a file that slipway pins. It is checked against the list of checksums, if its project publishes one.
func (c *ChartCache) Release(ctx context.Context, address, checksums string) ([]byte, error) {
	return c.Get(ctx, address, func(ctx context.Context) (_ []byte, err error) {
		var digest string
		if checksums != "" {
			if digest, err = c.mirrored.publishedDigest(ctx, asset{url: address, checksumURL: checksums}); err != nil {
				return nil, explainDownload(err)
			}
		}
		return c.Download(ctx, Access{Pinned: true}, address, digest)
	})
}

// Download asks the site each time. It refuses content with another digest, if one is given.
func (c *ChartCache) Download(ctx context.Context, access Access, address, digest string) ([]byte, error) {
	location, err := url.Parse(address)
	if err != nil {
		return nil, fail.Refused.Errorf("%w", errors.Unwrap(err)).Then("correct the address")
	}
	location.User = access.Login
	var content bytes.Buffer
	d := c.downloads(access)
	err = d.retry(ctx, func() error {
		content.Reset()
		return d.get(ctx, location.String(), &content, chartSizeLimit)
	})
	if err != nil {
		return nil, explainDownload(err)
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(content.Bytes())); digest != "" && got != digest {
		location.User, location.RawQuery = nil, ""
		return nil, fail.Refused.Errorf("%s has digest %s, not %s", location, got, digest).Then("find out why it differs before you trust it")
	}
	return content.Bytes(), nil
}

// explainDownload classifies a download's error: an unreachable server is a failure, and one that answers no is a refusal.
func explainDownload(err error) error {
	if isNetwork(err) || isTransient(err) {
		return fail.Failed.Errorf("%w", err).Then(checkNetwork)
	}
	return fail.Refused.Errorf("%w", err).Then("check the address, the version and any login")
}
