package artifact

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"slipway/internal/fail"
)

// Options configures Downloads. Every field is optional.
type Options struct {
	// CacheDir defaults to slipway/artifacts in the user's cache folder.
	CacheDir string
	// Mirror replaces https://HOST/PATH by MIRROR/HOST/PATH. It may hold a user and password.
	Mirror string
	Client *http.Client
	// Edition is nil for upstream's Kubernetes.
	Edition *Edition
}

// Downloads is a Source that fetches official releases, checks them against their published checksums and caches them.
type Downloads struct {
	cache    *store
	client   *http.Client
	mirror   *mirror
	watchdog *watchdog
	edition  *Edition
	// unusable is a mistake in the options, which every method reports.
	unusable error

	firstPause time.Duration
	// sizeLimit bounds both a download and what an archive expands to.
	sizeLimit int64

	fetching locks
	texts    sync.Map
}

// NewDownloads returns a source that downloads into the cache. It does no I/O yet.
func NewDownloads(o Options) *Downloads {
	d := &Downloads{
		cache:      &store{dir: o.CacheDir},
		client:     &http.Client{},
		watchdog:   &watchdog{limit: 30 * time.Second, next: http.DefaultTransport},
		firstPause: 500 * time.Millisecond,
		sizeLimit:  1 << 30,
		edition:    o.Edition,
	}
	if o.Edition != nil {
		// One archive holds all its images.
		d.sizeLimit *= 4
	}
	if o.Client != nil {
		*d.client = *o.Client
	}
	if d.client.Transport != nil {
		d.watchdog.next = d.client.Transport
	}
	d.client.Transport = d.watchdog
	if o.Mirror != "" {
		d.mirror, d.unusable = newMirror(o.Mirror, d.watchdog)
		d.client.Transport = d.mirror
	}
	if o.CacheDir == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			d.unusable = fail.Invalid.Errorf("no folder to cache downloads in: %w", err).Then("set HOME")
		}
		d.cache.dir = filepath.Join(dir, "slipway", "artifacts")
	}
	return d
}

// HoldsImages is false: nodes pull images for themselves.
func (*Downloads) HoldsImages() bool { return false }

// Check finds ref in the cache, or else reads its published checksum or manifest.
func (d *Downloads) Check(ctx context.Context, ref Ref) error {
	c, err := d.publisherOf(ref)
	if err != nil {
		return err
	}
	if e, ok, err := d.cached(ref); err != nil || ok && d.cache.present(e) == nil {
		return err
	}
	if ref.IsImage() {
		err = d.checkImage(ctx, ref)
	} else {
		_, err = d.publishedDigest(ctx, d.assetOf(c, ref))
	}
	return d.explain(ctx, fail.Refused, ref.String(), err)
}

// Fetch returns ref from the cache, downloading it first if it is absent or damaged there.
func (d *Downloads) Fetch(ctx context.Context, ref Ref) (File, error) {
	c, err := d.publisherOf(ref)
	if err != nil {
		return File{}, err
	}
	key := ref.String()
	download := func() ([]entry, error) { return d.pullImage(ctx, ref) }
	if !ref.IsImage() {
		// Locking the asset makes the members of one archive share a download.
		a := d.assetOf(c, ref)
		key = a.url
		download = func() ([]entry, error) { return d.downloadAsset(ctx, ref, a) }
	}
	unlock, err := d.fetching.lock(ctx, key)
	if err != nil {
		return File{}, err
	}
	defer unlock()

	e, ok, err := d.cached(ref)
	if err != nil {
		return File{}, err
	}
	if ok {
		if file, err := d.cache.open(ctx, e); err == nil {
			return file, nil
		}
	}
	var added index
	if added.Artifacts, err = download(); err == nil {
		err = d.cache.record(ctx, added)
	}
	if err != nil {
		return File{}, d.explain(ctx, fail.Failed, ref.String(), err)
	}
	e, ok = added.find(ref)
	if !ok {
		return File{}, fail.Failed.Errorf("%s: %s does not hold that program", ref, key).Then("choose another %s version", c.name)
	}
	return d.cache.open(ctx, e)
}

// publisherOf returns the component that publishes ref, or why ref cannot be downloaded.
func (d *Downloads) publisherOf(ref Ref) (component, error) {
	c, known := componentOf(ref.Name)
	switch {
	case d.unusable != nil:
		return c, d.unusable
	case strings.HasPrefix(ref.Name, addonImages):
	case d.edition.publishes(ref):
		c.name = d.edition.Program
	case ref.Name == NodeImage:
		return c, fail.Invalid.Errorf("%s is not published", ref).Then("let the local provider build it, or use a bundle that holds it")
	case !known:
		return c, fmt.Errorf("no artifact is named %q", ref.Name)
	case !c.isExact(ref.Version):
		return c, c.notAVersion(ref.Version)
	case ref.Arch != "amd64" && ref.Arch != "arm64":
		return c, fail.Invalid.Errorf("%s: unsupported architecture %q", ref.Name, ref.Arch).Then("use amd64 or arm64")
	}
	return c, nil
}

func (d *Downloads) assetOf(c component, ref Ref) asset {
	if d.edition.publishes(ref) {
		return d.edition.assetOf(ref)
	}
	return c.assetOf(ref)
}

func (d *Downloads) cached(ref Ref) (entry, bool, error) {
	x, err := d.cache.readIndexOrEmpty()
	e, ok := x.find(ref)
	return e, ok, err
}

const checkNetwork = "check the network, proxy and mirror, then try again; " +
	"with no network here, run `slipway bundle --out DIR` where there is one, copy that folder, and pass --bundle DIR"

// explain gives a failed download its subject and the next action.
func (d *Downloads) explain(ctx context.Context, kind fail.Kind, subject string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", subject, context.Cause(ctx))
	}
	if fail.HasNext(err) {
		return fmt.Errorf("%s: %w", subject, err)
	}
	cause := kind.Errorf("%s: %w", subject, err)
	_, onDisk := errors.AsType[*fs.PathError](err)
	switch status := statusOf(err); {
	case onDisk:
		return cause.Then("check the free space and permissions of %s", d.cache.dir)
	case status == http.StatusNotFound && d.mirror != nil:
		return cause.Then("check that this version exists and that the mirror carries it")
	case status == http.StatusNotFound:
		return cause.Then("check that this version exists")
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return cause.Then("check the credentials of the mirror or proxy")
	}
	return cause.Then(checkNetwork)
}
