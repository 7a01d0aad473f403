package fakehetzner

import (
	"net/http"
	"slices"
	"strconv"
	"time"
)

type problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type reference struct {
	ID   int64  `json:"id"`
	Type string `json:"type"`
}

type action struct {
	ID        int64       `json:"id"`
	Command   string      `json:"command"`
	Status    string      `json:"status"`
	Progress  int         `json:"progress"`
	Started   time.Time   `json:"started"`
	Finished  *time.Time  `json:"finished"`
	Error     *problem    `json:"error"`
	Resources []reference `json:"resources"`

	ends time.Time
	// then is what happens when it ends, and failure how it ends.
	then    func()
	failure *problem
}

// start begins an action that locks the resource for the usual delay.
func (f *Fake) start(command, kind string, id int64, then func()) *action {
	f.lastID++
	now := time.Now().UTC()
	a := &action{ID: f.lastID, Command: command, Status: "running", Started: now, Resources: []reference{{id, kind}}, ends: now.Add(f.settings.Delay), then: then}
	f.actions[a.ID], f.running = a, append(f.running, a)
	return a
}

func started(a *action) reply { return created(envelope{"action": a}) }

func (f *Fake) busy(id int64) bool {
	return slices.ContainsFunc(f.running, func(a *action) bool { return a.Resources[0].ID == id })
}

// finishActions reports whether any ended.
func (f *Fake) finishActions() bool {
	before, now := len(f.running), time.Now()
	f.running = slices.DeleteFunc(f.running, func(a *action) bool {
		if a.ends.After(now) {
			return false
		}
		if a.Status, a.Progress, a.Finished, a.Error = "success", 100, &a.ends, a.failure; a.failure != nil {
			a.Status = "error"
		}
		if a.then != nil {
			a.then()
		}
		return true
	})
	return len(f.running) < before
}

func (f *Fake) routeActions() {
	f.route("GET /v1/actions", func(r *http.Request) reply {
		ids, actions := r.URL.Query()["id"], []*action{}
		if len(ids) == 0 || len(ids) > 25 {
			return invalid("ask for 1 to 25 actions, not %d", len(ids))
		}
		for _, text := range ids {
			if id, _ := strconv.ParseInt(text, 10, 64); f.actions[id] != nil {
				actions = append(actions, f.actions[id])
			}
		}
		return found(envelope{"actions": actions})
	})
	f.route("GET /v1/servers/{id}/actions", func(r *http.Request) reply {
		if f.servers.byID(pathID(r)) == nil {
			return notFound("server")
		}
		var actions []*action
		for id := range f.lastID + 1 {
			if a := f.actions[id]; a != nil && a.Resources[0].ID == pathID(r) && allows(r.URL.Query()["status"], a.Status) {
				actions = append(actions, a)
			}
		}
		return page(f, r, "actions", actions, nil)
	})
}
