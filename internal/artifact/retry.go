package artifact

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const attempts = 4

// networkError is a failure to reach a server or to read its answer, as opposed to one of the local disk.
type networkError struct{ error }

func (e networkError) Unwrap() error { return e.error }

// statusError is an answer other than 200.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("%d %s", int(e), http.StatusText(int(e))) }

// statusOf returns the HTTP status behind err, from a file server or a registry, or 0.
func statusOf(err error) int {
	if e, ok := errors.AsType[*transport.Error](err); ok {
		return e.StatusCode
	}
	status, _ := errors.AsType[statusError](err)
	return int(status)
}

func isNetwork(err error) bool {
	_, ok := errors.AsType[networkError](err)
	return ok
}

func isTransient(err error) bool {
	if status := statusOf(err); status != 0 {
		return status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return false
	}
	if e, ok := errors.AsType[*net.DNSError](err); ok && e.IsNotFound {
		return false
	}
	return isNetwork(err)
}

// retry repeats try, a few times and with growing pauses, while it fails in a way that may pass.
func (d *Downloads) retry(ctx context.Context, try func() error) error {
	for attempt := 1; ; attempt++ {
		err := try()
		if err == nil || !isTransient(err) {
			return err
		}
		if attempt == attempts {
			return fmt.Errorf("%w (tried %d times)", err, attempts)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(d.firstPause << (attempt - 1)):
		}
	}
}
