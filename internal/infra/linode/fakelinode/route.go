package fakelinode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/linode/linodego/v2"
)

// none is the body of a request or a reply that has none.
type none struct{}

// handle serves a pattern such as "GET /vpcs/{id}". The lock is held.
func handle[In, Out any](f *Fake, pattern string, serve func(*http.Request, In) (Out, *refusal)) {
	f.routes.HandleFunc(strings.Replace(pattern, " ", " /v4", 1), func(w http.ResponseWriter, r *http.Request) {
		var (
			in      In
			out     Out
			refused *refusal
		)
		if body, _ := io.ReadAll(r.Body); len(body) > 0 && json.Unmarshal(body, &in) != nil {
			refused = invalid("", "Invalid JSON")
		} else {
			out, refused = serve(r, in)
		}
		if refused == nil {
			reply(w, http.StatusOK, out)
			return
		}
		if refused.write(w); refused.violation {
			f.violations = append(f.violations, fmt.Sprintf("%s: %s: %s", pattern, refused.field, refused.reason))
		}
	})
}

// within is handle for a path whose {id} must name something.
func within[Parent, In, Out any](f *Fake, pattern string, lookup func(id int) *Parent, serve func(*http.Request, *Parent, In) (Out, *refusal)) {
	handle(f, pattern, func(r *http.Request, in In) (out Out, _ *refusal) {
		if parent := lookup(number(r, "id")); parent != nil {
			return serve(r, parent, in)
		}
		return out, notFound()
	})
}

func listOf[T any](f *Fake, path string, items func() []T) {
	handle(f, "GET "+path, func(r *http.Request, _ none) (*linodego.PaginatedResponse[T], *refusal) { return page(f, r, items()) })
}

func listWithin[Parent, T any](f *Fake, path string, lookup func(id int) *Parent, items func(*Parent) []T) {
	within(f, "GET "+path, lookup, func(r *http.Request, parent *Parent, _ none) (*linodego.PaginatedResponse[T], *refusal) {
		return page(f, r, items(parent))
	})
}

func page[T any](f *Fake, r *http.Request, items []T) (*linodego.PaginatedResponse[T], *refusal) {
	number, _ := strconv.Atoi(cmp.Or(r.URL.Query().Get("page"), "1"))
	size, _ := strconv.Atoi(cmp.Or(r.URL.Query().Get("page_size"), "100"))
	if number < 1 || size < 25 || size > 500 {
		return nil, invalid("page_size", "Must be 25-500")
	}
	size = min(size, cmp.Or(f.settings.PageSize, size))
	if header := r.Header.Get("X-Filter"); header != "" {
		var want filterable
		decoder := json.NewDecoder(strings.NewReader(header))
		if decoder.DisallowUnknownFields(); decoder.Decode(&want) != nil {
			return nil, invalid("X-Filter", "Cannot filter on %s", header)
		}
		items = slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !want.matches(item) })
	}
	from := min((number-1)*size, len(items))
	return &linodego.PaginatedResponse[T]{
		Page: number, Pages: max((len(items)+size-1)/size, 1), Results: len(items), Data: append([]T{}, items[from:min(from+size, len(items))]...),
	}, nil
}

type filterable struct {
	Label  string `json:"label"`
	Tag    string `json:"tags"`
	Public *bool  `json:"is_public"`
}

func (want filterable) matches(item any) bool {
	switch item := item.(type) {
	case *instance:
		return want.Public == nil && cmp.Or(want.Label, item.Label) == item.Label && (want.Tag == "" || slices.Contains(item.Tags, want.Tag))
	case image:
		return want.Tag == "" && cmp.Or(want.Label, item.Label) == item.Label && (want.Public == nil || *want.Public == item.IsPublic)
	}
	return false
}

func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.PathValue(name))
	return n
}

func find[T any](items []*T, is func(*T) bool) *T {
	if i := slices.IndexFunc(items, is); i >= 0 {
		return items[i]
	}
	return nil
}

// drop reports Not found unless the item was there.
func drop[T any](items *[]*T, item *T) (none, *refusal) {
	i := slices.Index(*items, item)
	if i < 0 {
		return none{}, notFound()
	}
	*items = slices.Delete(*items, i, i+1)
	return none{}, nil
}

func value[T any](pointer *T) (zero T) {
	if pointer == nil {
		return zero
	}
	return *pointer
}

var (
	labelPattern = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9._-]+[a-zA-Z0-9]$`)
	plainLabel   = regexp.MustCompile(`^[a-zA-Z0-9-]{1,64}$`)
	doubled      = regexp.MustCompile(`--|__|\.\.`)
)

func checkLabel(label string, longest int, taken bool) *refusal {
	switch {
	case len(label) > longest || !labelPattern.MatchString(label) || doubled.MatchString(label):
		return invalid("label", "%q is not a label of 3 to %d characters", label, longest)
	case taken:
		return conflict("label", "Label must be unique")
	}
	return nil
}

func checkTags(tags []string) *refusal {
	for _, tag := range tags {
		if len(tag) < 3 || len(tag) > 50 {
			return invalid("tags", "%q is not 3 to 50 characters", tag)
		}
	}
	return nil
}

// setTags leaves them alone if the request has none.
func setTags(have *[]string, sent []string) *refusal {
	refused := checkTags(sent)
	if sent != nil && refused == nil {
		*have = sent
	}
	return refused
}
