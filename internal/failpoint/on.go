//go:build failpoints

package failpoint

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
)

type stepKey struct{}

type step struct {
	id, node string
	reached  sync.Map
}

// In names the step to which the context's points belong.
func In(ctx context.Context, id, node string) context.Context {
	return context.WithValue(ctx, stepKey{}, &step{id: id, node: node})
}

// Reach reports the first time that the step comes to the moment.
func Reach(ctx context.Context, moment Moment) {
	s, inStep := ctx.Value(stepKey{}).(*step)
	if !inStep || os.Getenv(Variable) == "" {
		return
	}
	if _, again := s.reached.LoadOrStore(moment, true); again {
		return
	}
	test, err := net.Dial("unix", os.Getenv(Variable))
	if err != nil {
		panic(err)
	}
	defer func() { _ = test.Close() }()
	_ = json.NewEncoder(test).Encode(Point{s.id, s.node, moment})
	_, _ = io.Copy(io.Discard, test)
}

type writes struct{ next http.RoundTripper }

// Writes has a client's writes reach During.
func Writes(next http.RoundTripper) http.RoundTripper { return writes{next} }

func (w writes) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := w.next.RoundTrip(request)
	if err == nil && request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
		Reach(request.Context(), During)
	}
	return response, err
}
