package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"sigs.k8s.io/yaml"
)

// HostsFrom takes a pool's hosts from Terraform or OpenTofu.
type HostsFrom struct {
	Terraform        string `json:"terraform" jsonschema:"required" jsonschema_description:"The path of a file written by terraform output -json."`
	Output           string `json:"output" jsonschema:"required" jsonschema_description:"The output that holds the hosts: addresses, objects with a host's keys, or lists side by side. NAME.KEY is a part of one."`
	PrivateAddresses string `json:"privateAddresses,omitempty" jsonschema_description:"Another output, with the private address of each of those addresses."`
	Names            string `json:"names,omitempty" jsonschema_description:"Another output, with the node's name for each of those addresses."`
	Role             string `json:"role,omitempty" jsonschema_description:"Take only the hosts that have exactly this role in the output. Several roles are joined with +."`
}

// outputHost is a host as an output describes it.
type outputHost struct {
	Host
	role    string
	bastion Bastion
}

func (f *HostsFrom) read(r *report, path, dir string) []outputHost {
	if r.valid(path) {
		f.Terraform = resolvePath(r, field(path, "terraform"), f.Terraform, dir)
	}
	if !r.valid(path) {
		return nil
	}
	data, err := readFile(f.Terraform)
	if err != nil {
		r.reject(field(path, "terraform"), "%v; write it with `terraform output -json`", err)
		return nil
	}
	hosts, err := f.hostsIn(data)
	if err != nil {
		r.reject(path, "%s: %v", f.Terraform, err)
	}
	return hosts
}

// hostsIn quotes nothing from other outputs or from keys that it ignores, which often hold secrets.
func (f *HostsFrom) hostsIn(data []byte) ([]outputHost, error) {
	outputs, err := parseOutputs(data)
	if err != nil {
		return nil, err
	}
	value, err := outputs.find(f.Output)
	if err != nil {
		return nil, err
	}
	if f.PrivateAddresses != "" || f.Names != "" {
		if value, err = f.sideBySide(outputs, value); err != nil {
			return nil, err
		}
	}
	hosts, err := hostsOf(safe(f.Output), value)
	if err != nil {
		return nil, err
	}
	return withRole(hosts, f.Role)
}

// sideBySide joins several outputs into one object of lists.
func (f *HostsFrom) sideBySide(outputs outputSet, addresses any) (object, error) {
	joined := object{"address": asColumn(addresses)}
	if !isColumn(joined["address"]) {
		return nil, fmt.Errorf("%s holds more than addresses; remove privateAddresses and names, or name an output of addresses alone", safe(f.Output))
	}
	for _, other := range []struct{ key, output string }{{"private_address", f.PrivateAddresses}, {"name", f.Names}} {
		if other.output == "" {
			continue
		}
		value, err := outputs.find(other.output)
		if err != nil {
			return nil, err
		}
		if joined[other.key] = asColumn(value); !isColumn(joined[other.key]) {
			return nil, fmt.Errorf("%s is not a list or a map of text; name one that is", safe(other.output))
		}
	}
	return joined, nil
}

// outputSet holds each output's value by its name.
type outputSet object

func parseOutputs(data []byte) (outputSet, error) {
	if len(data) > maxFileSize {
		return nil, errors.New("it is over 4 MiB; keep only the outputs that hold hosts")
	}
	var written map[string]object
	data, _, err := transform.Bytes(xunicode.BOMOverride(transform.Nop), data)
	if err == nil {
		err = json.Unmarshal(data, &written)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d is not valid JSON; write the file with `terraform output -json`", 1+bytes.Count(data[:syntax.Offset], []byte("\n")))
	}
	outputs := outputSet{}
	for name, output := range written {
		for key, value := range output {
			if strings.EqualFold(key, "value") {
				outputs[name] = value
			}
		}
	}
	switch {
	case err != nil, len(outputs) == 0 && len(written) > 0:
		return nil, errors.New("it is not a set of outputs; write it with `terraform output -json`, naming no output")
	case len(outputs) == 0:
		return nil, errors.New("it has no outputs; run `terraform apply`, then write it again")
	}
	return outputs, nil
}

// find returns an output, or the part of one that NAME.KEY names.
func (outputs outputSet) find(path string) (any, error) {
	parts := strings.Split(path, ".")
	value, found := outputs[parts[0]]
	if !found {
		return nil, fmt.Errorf("it has no output %s; use %s", quote(parts[0]), listKeys(outputs))
	}
	value = decoded(value)
	for i, key := range parts[1:] {
		parent, _ := value.(object)
		above := safe(strings.Join(parts[:i+1], "."))
		if len(parent) == 0 {
			return nil, fmt.Errorf("%s has no keys; write output: %[1]s", above)
		}
		if value, found = parent[key]; !found {
			return nil, fmt.Errorf("%s has no key %s; use %s", above, quote(key), listKeys(parent))
		}
	}
	return value, nil
}

// decoded undoes yamlencode and jsonencode, and returns any other value as it is.
func decoded(value any) any {
	text, _ := value.(string)
	var inner any
	if yaml.Unmarshal([]byte(text), &inner) != nil {
		return value
	}
	switch inner.(type) {
	case object, []any:
		return inner
	}
	return value
}

// withRole returns the hosts that have the role. Without one, all must be alike, or workers would become control planes.
func withRole(hosts []outputHost, role string) ([]outputHost, error) {
	var roles []string
	for _, host := range hosts {
		roles = append(roles, host.role)
	}
	roles = slices.Compact(slices.Sorted(slices.Values(roles)))
	role = canonicalRole(strings.Split(role, "+"))
	switch {
	case len(hosts) == 0, role == "" && len(roles) == 1:
		return hosts, nil
	case len(roles) == 1 && roles[0] == "":
		return nil, errors.New("its hosts have no role; remove role")
	case roles[0] == "":
		return nil, errors.New("only some of its hosts have a role; give each one, or give each pool an output of its own")
	case role == "":
		return nil, fmt.Errorf("its hosts have different roles; add role: with %s, and make a pool for each", safe(orList(roles)))
	case !slices.Contains(roles, role):
		return nil, fmt.Errorf("no host has exactly the role %s; use %s", quote(role), safe(orList(roles)))
	}
	return slices.DeleteFunc(hosts, func(host outputHost) bool { return host.role != role }), nil
}

// canonicalRole spells a set of roles one way, as in controller+worker.
func canonicalRole(roles []string) string {
	words := strings.FieldsFunc(strings.ToLower(strings.Join(roles, "+")), func(c rune) bool { return strings.ContainsRune("+, ", c) })
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), "+")
}

// sharedBastion returns the bastion that all the hosts name, or nil.
func sharedBastion(hosts []outputHost) *Bastion {
	if len(hosts) == 0 || hosts[0].bastion.Address == "" {
		return nil
	}
	bastion := hosts[0].bastion
	if slices.ContainsFunc(hosts, func(host outputHost) bool { return host.bastion != bastion }) {
		return nil
	}
	return &bastion
}

func sortedKeys(o object) []string { return slices.Sorted(maps.Keys(o)) }

func listKeys(o object) string {
	keys := sortedKeys(o)
	for i := range keys {
		keys[i] = safe(keys[i])
	}
	return orList(keys)
}
