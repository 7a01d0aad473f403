package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// HostsFrom takes a pool's hosts from Terraform or OpenTofu.
type HostsFrom struct {
	Terraform string `json:"terraform" jsonschema:"required" jsonschema_description:"The path of a file written by terraform output -json."`
	Output    string `json:"output" jsonschema:"required" jsonschema_description:"The output that holds the hosts: an address, or a list or map of addresses or of objects with a host's keys."`
}

func (f *HostsFrom) read(r *report, path, dir string) []Host {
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
	hosts, err := terraformHosts(data, f.Output)
	if err != nil {
		r.reject(path, "%s: %v", f.Terraform, err)
	}
	return hosts
}

// terraformHosts quotes nothing from other outputs, which often hold secrets.
func terraformHosts(data []byte, name string) ([]Host, error) {
	if len(data) > maxFileSize {
		return nil, errors.New("it is over 4 MiB; keep only the outputs that hold hosts")
	}
	var outputs map[string]struct{ Value json.RawMessage }
	data, _, err := transform.Bytes(xunicode.BOMOverride(transform.Nop), data)
	if err == nil {
		err = json.Unmarshal(data, &outputs)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d is not valid JSON; write the file with `terraform output -json`", 1+bytes.Count(data[:syntax.Offset], []byte("\n")))
	}
	if err != nil {
		return nil, errors.New("it is not a set of outputs; write it with `terraform output -json`, naming no output")
	}
	output, found := outputs[name]
	switch {
	case len(outputs) == 0:
		return nil, errors.New("it has no outputs; run `terraform apply`, then write it again")
	case !found:
		return nil, fmt.Errorf("it has no output %s; use %s", quote(name), safe(orList(slices.Sorted(maps.Keys(outputs)))))
	}
	var list []json.RawMessage
	var names []string
	var table map[string]json.RawMessage
	switch {
	case bytes.HasPrefix(output.Value, []byte("[")):
		err = json.Unmarshal(output.Value, &list)
	case bytes.HasPrefix(output.Value, []byte("{")):
		err = json.Unmarshal(output.Value, &table)
		if table["address"] != nil { // one host, not a map of them
			list = append(list, output.Value)
			break
		}
		names = slices.Sorted(maps.Keys(table))
		for _, key := range names {
			list = append(list, table[key])
		}
	default:
		list = append(list, output.Value)
	}
	if err != nil {
		return nil, err
	}
	hosts := make([]Host, len(list))
	for i, value := range list {
		place := item(safe(name), i)
		if names != nil {
			hosts[i].Name, place = names[i], field(safe(name), names[i])
		}
		if err := hosts[i].fromTerraform(value); err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
	}
	return hosts, nil
}

func (h *Host) fromTerraform(value json.RawMessage) error {
	var keys map[string]json.RawMessage
	if json.Unmarshal(value, &h.Address) != nil && json.Unmarshal(value, &keys) != nil {
		return errors.New("must be an address, or an object with the key address")
	}
	var private, port string
	texts := map[string]*string{
		"name": &h.Name, "address": &h.Address, "privateaddress": &private, "user": &h.User, "port": &port, "key": &h.Key, "hostkey": &h.HostKey,
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		text := texts[strings.ReplaceAll(strings.ToLower(key), "_", "")]
		switch {
		case text == nil:
			return fmt.Errorf("unknown key %s; use name, address, private_address, user, port, key or host_key", quote(key))
		case json.Unmarshal(keys[key], text) == nil:
		case text == &port:
			port = string(keys[key])
		default:
			return fmt.Errorf("%s must be text", key)
		}
	}
	var err error
	if h.Address == "" {
		return errors.New("it has no address; run `terraform apply`, then write the file again")
	}
	if private != "" {
		if h.PrivateAddress, err = netip.ParseAddr(private); err != nil {
			return fmt.Errorf("the private address %s is not an IP address", quote(private))
		}
	}
	if port != "" {
		if h.Port, err = strconv.Atoi(strings.TrimSuffix(port, ".0")); err != nil || h.Port < 1 || h.Port > 65535 {
			return errors.New("port must be a whole number from 1 to 65535")
		}
	}
	return nil
}
