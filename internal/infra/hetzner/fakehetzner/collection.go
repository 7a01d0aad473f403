package fakehetzner

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

type labels = map[string]string

// identity is what every resource of a project has.
type identity struct {
	ID      int64     `json:"id"`
	Name    string    `json:"name"`
	Labels  labels    `json:"labels"`
	Created time.Time `json:"created"`
}

func (i *identity) self() *identity { return i }

type resource interface {
	comparable
	self() *identity
}

// collection is in the order of creation.
type collection[T resource] []T

func (c collection[T]) find(matches func(T) bool) (none T) {
	if i := slices.IndexFunc(c, matches); i >= 0 {
		return c[i]
	}
	return none
}

func (c collection[T]) byID(id int64) T {
	return c.find(func(item T) bool { return item.self().ID == id })
}

func (c collection[T]) byName(name string) T {
	return c.find(func(item T) bool { return item.self().Name == name })
}

func (c *collection[T]) remove(gone T) {
	*c = slices.DeleteFunc(*c, func(item T) bool { return item == gone })
}

func (f *Fake) identify(name string, l labels) identity {
	f.lastID++
	own := labels{}
	maps.Copy(own, l)
	return identity{f.lastID, name, own, time.Now().UTC()}
}

var (
	labelKey   = regexp.MustCompile(`^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$`)
	labelValue = regexp.MustCompile(`^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$`)
)

func checkLabels(l labels) (reply, bool) {
	for key, value := range l {
		if !labelKey.MatchString(key) || !labelValue.MatchString(value) || strings.HasPrefix(key, "hetzner.cloud/") {
			return invalid("label %s=%s is malformed", key, value), false
		}
	}
	return reply{}, true
}

// naming is the part of a request that every create and update has.
type naming struct {
	Name   string `json:"name"`
	Labels labels `json:"labels"`
}

func (c collection[T]) admit(n naming) (reply, bool) {
	var none T
	switch {
	case n.Name == "" || len(n.Name) > 128:
		return invalid("name %q is malformed", n.Name), false
	case c.byName(n.Name) != none:
		return refusal(http.StatusConflict, "uniqueness_error", "name is already used"), false
	}
	return checkLabels(n.Labels)
}

// decoded turns a handler of a request's body into one of the request.
func decoded[B any](handle func(B) reply) func(*http.Request) reply {
	return func(r *http.Request) reply {
		var body B
		if r.ContentLength == 0 {
			return handle(body)
		}
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			return violation(http.StatusBadRequest, "json_error", "%v", err)
		}
		return handle(body)
	}
}

func pathID(r *http.Request) int64 {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	return id
}

// on serves a request about one resource, which is locked against actions and deletion while an action runs on it.
func on[T resource, B any](f *Fake, c *collection[T], pattern string, handle func(T, B) reply) {
	f.route(pattern, func(r *http.Request) reply {
		var none T
		item := c.byID(pathID(r))
		switch {
		case item == none:
			return notFound("resource")
		case (r.Method == http.MethodPost || r.Method == http.MethodDelete) && f.busy(item.self().ID):
			return refusal(http.StatusLocked, "locked", "an action is already running on it")
		}
		return decoded(func(body B) reply { return handle(item, body) })(r)
	})
}

type noBody struct{}

// serve routes the list, the read and the update that all kinds have.
func serve[T resource](f *Fake, c *collection[T], one string) {
	path := "/v1/" + one + "s"
	f.route("GET "+path, func(r *http.Request) reply {
		query := r.URL.Query()
		return page(f, r, one+"s", *c, func(item T) bool {
			if k, isKey := any(item).(*key); isKey && !allows(query["fingerprint"], k.Fingerprint) {
				return false
			}
			return allows(query["name"], item.self().Name) && selects(query.Get("label_selector"), item.self().Labels)
		})
	})
	on(f, c, "GET "+path+"/{id}", func(item T, _ noBody) reply { return found(envelope{one: item}) })
	on(f, c, "PUT "+path+"/{id}", func(item T, update naming) reply {
		if answer, ok := checkLabels(update.Labels); !ok {
			return answer
		}
		if update.Labels != nil {
			item.self().Labels = update.Labels // all are replaced
		}
		item.self().Name = cmp.Or(update.Name, item.self().Name)
		return found(envelope{one: item})
	})
}

func allows(filter []string, value string) bool {
	return filter == nil || slices.Contains(filter, value)
}

// selects knows the terms KEY and KEY=VALUE.
func selects(selector string, l labels) bool {
	for term := range strings.SplitSeq(selector, ",") {
		key, want, exact := strings.Cut(term, "=")
		if have, set := l[key]; term != "" && (!set || exact && have != want) {
			return false
		}
	}
	return true
}

type pagination struct {
	Page         int  `json:"page"`
	PerPage      int  `json:"per_page"`
	PreviousPage *int `json:"previous_page"`
	NextPage     *int `json:"next_page"`
	LastPage     int  `json:"last_page"`
	TotalEntries int  `json:"total_entries"`
}

func page[T any](f *Fake, r *http.Request, name string, all []T, matches func(T) bool) reply {
	items := slices.DeleteFunc(append([]T{}, all...), func(item T) bool { return matches != nil && !matches(item) })
	number, _ := strconv.Atoi(r.URL.Query().Get("page"))
	size, _ := strconv.Atoi(r.URL.Query().Get("per_page"))
	p := pagination{Page: max(number, 1), PerPage: min(cmp.Or(max(size, 0), 25), cmp.Or(f.settings.PageSize, 50)), TotalEntries: len(items)}
	if p.LastPage = max(1, (len(items)+p.PerPage-1)/p.PerPage); p.Page < p.LastPage {
		p.NextPage = new(p.Page + 1)
	}
	if p.Page > 1 {
		p.PreviousPage = new(p.Page - 1)
	}
	items = items[min((p.Page-1)*p.PerPage, len(items)):min(p.Page*p.PerPage, len(items))]
	return found(envelope{name: items, "meta": envelope{"pagination": p}})
}
