package config

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// API says how the API server is reached.
type API struct {
	Port     int      `json:"port,omitempty" jsonschema:"minimum=1,maximum=65535,default=6443" jsonschema_description:"The port on which the API server listens. Not 22, 2379-2381, 10248-10259, 16443 or 16444, which other components use."`
	Names    []string `json:"names,omitempty" jsonschema_description:"More DNS names, wildcards or IP addresses for the API server's certificate."`
	Endpoint string   `json:"endpoint,omitempty" jsonschema_description:"Your own address for the API, as host or host:port."`
}

// EndpointHostPort splits the endpoint. The host has no brackets, and is "" when there is no endpoint.
// The port defaults to the API server's.
func (a API) EndpointHostPort() (host string, port int) {
	host, port, _ = splitEndpoint(a.Endpoint) // only an unset endpoint fails, once Parse has checked it
	return host, cmp.Or(port, a.Port)
}

func (a *API) check(r *report) {
	if user := portUser(a.Port); user != "" {
		r.reject("kubernetes.api.port", "%d is taken by %s; choose another, such as 6443", a.Port, user)
	}

	var names []string
	for i, name := range a.Names {
		host, ok := canonicalHost(name)
		if domain, wild := strings.CutPrefix(name, "*."); wild {
			domain, ok = canonicalDomain(domain)
			host = "*." + domain
		}
		if !ok {
			r.reject(item("kubernetes.api.names", i), "%s is neither a DNS name nor an IP address; leave out any scheme and port", quote(name))
		} else if !slices.Contains(names, host) {
			names = append(names, host)
		}
	}
	a.Names = names

	if a.Endpoint != "" {
		checkEndpoint(r, "kubernetes.api.endpoint", &a.Endpoint)
	}
}

func checkEndpoint(r *report, path string, endpoint *string) {
	switch host, port, err := splitEndpoint(*endpoint); {
	case err != nil:
		r.reject(path, "%s %v; write host or host:port, as in api.example.com:443 or [fd00::10]:443", quote(*endpoint), err)
	case port == 0:
		*endpoint = host
	default:
		*endpoint = net.JoinHostPort(host, strconv.Itoa(port))
	}
}

func portUser(port int) string {
	switch {
	case port == 22:
		return "SSH"
	case port >= 2379 && port <= 2381:
		return "etcd"
	case port >= 10248 && port <= 10259:
		return "other Kubernetes components"
	case port == 16443 || port == 16444:
		return "the nodes' own load balancer"
	}
	return ""
}

// splitEndpoint returns port 0 when the text has none.
func splitEndpoint(text string) (host string, port int, err error) {
	text = strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(text), "https://"), "/")
	switch {
	case strings.Contains(text, "@"):
		return "", 0, errors.New("must not hold credentials")
	case strings.Contains(text, "://"):
		return "", 0, errors.New("has a scheme other than https")
	case strings.ContainsAny(text, "/?#"):
		return "", 0, errors.New("must not have a path")
	}
	if name, digits, err := net.SplitHostPort(text); err == nil {
		n, err := strconv.ParseUint(digits, 10, 16)
		if err != nil || n == 0 {
			return "", 0, errors.New("has no port from 1 to 65535 after its colon")
		}
		text, port = name, int(n)
	} else if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	host, ok := canonicalHost(text)
	if addr, err := netip.ParseAddr(host); !ok || err == nil && addr.IsUnspecified() {
		return "", 0, errors.New("does not name a host")
	}
	return host, port, nil
}
