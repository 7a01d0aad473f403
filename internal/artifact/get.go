package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// textLimit bounds checksum files and version markers.
const textLimit = 1 << 20

// get makes one attempt to copy a URL, of at most limit bytes, to w.
func (d *Downloads) get(ctx context.Context, official string, w io.Writer, limit int64) (err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, official, nil)
	if err != nil {
		return err
	}
	shown := *req.URL
	if d.mirror != nil {
		shown = *d.mirror.locate(req.URL)
	}
	shown.User, shown.RawQuery = nil, ""
	defer func() {
		// A url.Error names the last redirect, whose query may be a credential.
		if e, ok := errors.AsType[*url.Error](err); ok {
			err = e.Err
		}
		if err != nil {
			err = fmt.Errorf("GET %s: %w", &shown, err)
		}
	}()
	resp, err := d.client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return statusError(resp.StatusCode)
	}
	n, err := io.Copy(w, io.LimitReader(resp.Body, limit+1))
	if n > limit {
		return fmt.Errorf("the answer is larger than %d bytes", limit)
	}
	return err
}

// getText returns a small file, which it remembers: many programs share one checksum file.
func (d *Downloads) getText(ctx context.Context, official string) (string, error) {
	unlock, err := d.fetching.lock(ctx, official)
	if err != nil {
		return "", err
	}
	defer unlock()
	if text, ok := d.texts.Load(official); ok {
		return text.(string), nil
	}
	var text strings.Builder
	err = d.retry(ctx, func() error {
		text.Reset()
		return d.get(ctx, official, &text, textLimit)
	})
	if err != nil {
		return "", err
	}
	d.texts.Store(official, text.String())
	return text.String(), nil
}
