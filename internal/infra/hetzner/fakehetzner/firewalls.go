package fakehetzner

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"slipway/internal/config"
)

const (
	firewallRules = 50
	ruleSources   = 100
)

type rule struct {
	Direction    string         `json:"direction"`
	Protocol     string         `json:"protocol"`
	Port         string         `json:"port"`
	Sources      []netip.Prefix `json:"source_ips"`
	Destinations [0]string      `json:"destination_ips"`
}

func (r rule) ports() (ports config.Ports, _ error) {
	err := ports.UnmarshalText([]byte(r.Port + "/" + r.Protocol))
	return ports, err
}

// serverReference is the only kind of firewall user and of load balancer target that the fake has.
type serverReference struct {
	Type   string `json:"type"`
	Server struct {
		ID int64 `json:"id"`
	} `json:"server"`
}

func referTo(s *server) serverReference {
	r := serverReference{Type: "server"}
	r.Server.ID = s.ID
	return r
}

type firewall struct {
	identity
	Rules     []rule            `json:"rules"`
	AppliedTo []serverReference `json:"applied_to"`
}

type firewallRequest struct {
	naming
	Rules      []rule            `json:"rules"`
	ApplyTo    []serverReference `json:"apply_to"`
	RemoveFrom []serverReference `json:"remove_from"`
}

func noPublicInterface() reply {
	return violation(http.StatusUnprocessableEntity, "private_net_only_server", "a firewall needs a public interface")
}

func (f *Fake) routeFirewalls() {
	serve(f, &f.firewalls, "firewall")
	f.route("POST /v1/firewalls", decoded(func(request firewallRequest) reply {
		if answer, ok := f.firewalls.admit(request.naming); !ok {
			return answer
		}
		w := &firewall{identity: f.identify(request.Name, request.Labels)}
		if answer, ok := w.setRules(request.Rules); !ok {
			return answer
		}
		f.firewalls = append(f.firewalls, w)
		return created(envelope{"firewall": w, "actions": []*action{f.start("set_firewall_rules", "firewall", w.ID, nil)}})
	}))
	on(f, &f.firewalls, "POST /v1/firewalls/{id}/actions/set_rules", func(w *firewall, request firewallRequest) reply {
		if answer, ok := w.setRules(request.Rules); !ok {
			return answer
		}
		return created(envelope{"actions": []*action{f.start("set_firewall_rules", "firewall", w.ID, nil)}})
	})
	on(f, &f.firewalls, "POST /v1/firewalls/{id}/actions/apply_to_resources", func(w *firewall, request firewallRequest) reply {
		return f.applyFirewall(w, request.ApplyTo, true)
	})
	on(f, &f.firewalls, "POST /v1/firewalls/{id}/actions/remove_from_resources", func(w *firewall, request firewallRequest) reply {
		return f.applyFirewall(w, request.RemoveFrom, false)
	})
	on(f, &f.firewalls, "DELETE /v1/firewalls/{id}", func(w *firewall, _ noBody) reply {
		if len(w.AppliedTo) > 0 {
			return refusal(http.StatusUnprocessableEntity, "resource_in_use", "firewall %d is still in use", w.ID)
		}
		f.firewalls.remove(w)
		return reply{status: http.StatusNoContent}
	})
}

// setRules takes only inbound TCP and UDP. One outbound rule would shut off all other traffic that leaves.
func (w *firewall) setRules(rules []rule) (reply, bool) {
	seen := map[string]bool{}
	for _, r := range rules {
		_, err := r.ports()
		hostBits := slices.ContainsFunc(r.Sources, func(p netip.Prefix) bool { return p != p.Masked() })
		if err != nil || r.Direction != "in" || len(r.Sources) == 0 || len(r.Sources) > ruleSources || hostBits || seen[fmt.Sprint(r)] {
			return invalid("rule %v is malformed or repeated", r), false
		}
		seen[fmt.Sprint(r)] = true
	}
	if len(rules) > firewallRules {
		return invalid("a firewall holds %d rules", firewallRules), false
	}
	w.Rules = append([]rule{}, rules...)
	return reply{}, true
}

func (f *Fake) applyFirewall(w *firewall, users []serverReference, apply bool) reply {
	actions := []*action{}
	for _, user := range users {
		s := f.servers.byID(user.Server.ID)
		switch {
		case s == nil || !apply && !s.has(w.ID):
			return refusal(http.StatusUnprocessableEntity, "firewall_resource_not_found", "resource not found")
		case !s.public():
			return noPublicInterface()
		case apply && s.has(w.ID):
			return refusal(http.StatusUnprocessableEntity, "firewall_already_applied", "the firewall is already applied")
		case apply:
			s.PublicNet.Firewalls = append(s.PublicNet.Firewalls, appliedFirewall{w.ID, "applied"})
		default:
			s.takeOff(w)
		}
		actions = append(actions, f.start("apply_firewall", "server", s.ID, nil))
	}
	return created(envelope{"actions": actions})
}

func (s *server) takeOff(w *firewall) {
	s.PublicNet.Firewalls = slices.DeleteFunc(s.PublicNet.Firewalls, func(a appliedFirewall) bool { return a.ID == w.ID })
}
