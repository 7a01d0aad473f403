package fakelinode

import (
	"net/http"
	"slices"
	"strings"
)

func (f *Fake) check(r *http.Request, body []byte) []string {
	// An image's ID holds a slash, and is one segment only while that is escaped.
	escaped := r.Clone(r.Context())
	escaped.URL.Path = r.URL.EscapedPath()
	return slices.DeleteFunc(f.spec.CheckRequest(escaped, body), func(problem string) bool {
		return slices.ContainsFunc(unspecified(), func(excused string) bool {
			return strings.HasSuffix(strings.Replace(problem, "parameter page_size", "parameter page", 1), excused)
		})
	})
}

// unspecified is all that is excused. The handlers check these by themselves.
func unspecified() []string {
	return []string{
		// Newer than the document of 2024: Linode interfaces, and NodeBalancers in a VPC.
		"/instances: unknown key interface_generation",
		"/instances: unknown key network_helper",
		"/instances: unknown key interfaces[].default_route",
		"/instances: unknown key interfaces[].firewall_id",
		"/instances: unknown key interfaces[].public",
		"/instances: unknown key interfaces[].vlan",
		"/instances: unknown key interfaces[].vpc",
		`/purpose: property "purpose" is missing`,
		"/interfaces: no such operation",
		`/devices: /type: value is not one of the allowed values ["linode","nodebalancer"]`,
		"/nodebalancers: unknown key vpcs",
		"/nodes: unknown key subnet_id",
		// Left out of it, though these lists answer in pages. page stands for page_size too.
		"/account/settings: no such operation",
		"/types: unknown parameter page",
		"/regions: unknown parameter page",
		"/nodebalancers: unknown parameter page",
	}
}
