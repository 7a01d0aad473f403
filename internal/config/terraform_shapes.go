package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"
)

// object is a JSON object in an output, whose shape is for its author to choose.
type object = map[string]any

// hostsOf reads the hosts in a value of any of the usual shapes. place names the value in messages.
func hostsOf(place string, value any) ([]outputHost, error) {
	switch v := value.(type) {
	case nil:
		return hostFromKeys(place, object{})
	case string:
		return hostsInText(place, v)
	case []any:
		return hostsInList(place, v)
	case object:
		return hostsInObject(place, v)
	}
	return nil, fmt.Errorf("%s: must be an address, or an object with a key such as address or public_ip", place)
}

func hostsInText(place, text string) ([]outputHost, error) {
	if addresses := splitAddresses(text); len(addresses) > 1 {
		return hostsInList(place, addresses)
	}
	// It may be a key or a password.
	if strings.ContainsFunc(strings.TrimSpace(text), unicode.IsSpace) {
		return nil, fmt.Errorf("%s: this text is not an IP address, a DNS name or a list of them; name another output", place)
	}
	return hostFromKeys(place, object{"address": text})
}

// splitAddresses undoes Terraform's join. It returns nil unless each part is an IP address or a full DNS name.
func splitAddresses(text string) (addresses []any) {
	for part := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' || unicode.IsSpace(c) }) {
		if _, isHost := canonicalHost(part); !isHost || !strings.ContainsAny(part, ".:") {
			return nil
		}
		addresses = append(addresses, part)
	}
	return addresses
}

func hostsInList(place string, list []any) ([]outputHost, error) {
	hosts := []outputHost{}
	for i, value := range list {
		more, err := hostsInEntry(item(place, i), value)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, more...)
	}
	return hosts, nil
}

// hostsInEntry reads an entry of a list or a map, where an object must have an address of its own.
func hostsInEntry(place string, value any) ([]outputHost, error) {
	o, isObject := value.(object)
	switch {
	case !isObject:
		return hostsOf(place, value)
	case !hasAddressKey(withLogin(o)):
		return nil, noAddressKey(place, o)
	}
	if single, columns := addressKeys(withLogin(o)); len(single) == 0 && len(columns) > 0 {
		return hostsInColumns(place, o, columns[0])
	}
	return hostFromKeys(place, withLogin(o))
}

func hostsInObject(place string, o object) ([]outputHost, error) {
	if spec, _ := o["spec"].(object); spec["hosts"] != nil { // k0sctl's file
		return hostsOf(place+".spec.hosts", spec["hosts"])
	}
	if hasAddressKey(o) && !mapsNamesToIPs(o) {
		return hostsInKeys(place, o)
	}
	var group any
	var parts []string
	for _, key := range sortedKeys(o) {
		if isGroup(o[key]) {
			group = o[key]
		}
		if mayHoldHosts(o[key]) {
			parts = append(parts, field(place, key))
		}
	}
	switch {
	case group == nil:
		return hostsByName(place, o)
	case len(parts) == 1:
		return hostsOf(parts[0], group)
	}
	return nil, fmt.Errorf("%s has several parts that could be this pool's hosts; set output to %s", place, orList(parts))
}

// mapsNamesToIPs tells a map of several nodes, one of which is called host, from one host's keys.
func mapsNamesToIPs(o object) bool {
	for key, value := range o {
		if !isIP(value) || loginKeys.has(key) && key != "host" {
			return false
		}
	}
	return len(o) > 1
}

func isIP(value any) bool {
	_, err := netip.ParseAddr(scalarText(value))
	return err == nil
}

// hostsInKeys reads an object that has an address: one host, or lists side by side.
func hostsInKeys(place string, o object) ([]outputHost, error) {
	single, columns := addressKeys(o)
	if len(single) == 0 && len(columns) > 0 {
		return hostsInColumns(place, o, columns[0])
	}
	// A machine's own list of addresses has its main one. Any other list is of other machines.
	for _, key := range columns {
		list, _ := o[key].([]any)
		hasMain := slices.ContainsFunc(single, func(main string) bool { return slices.Contains(list, o[main]) })
		if len(list) > 1 && !hasMain {
			return nil, fmt.Errorf("%s has one address in %s and several in %s; set output to %s or %s",
				place, safe(single[0]), safe(key), field(place, single[0]), field(place, key))
		}
	}
	return hostFromKeys(place, o)
}

// hostsByName reads a map from node name to host.
func hostsByName(place string, o object) ([]outputHost, error) {
	hosts := []outputHost{}
	for _, name := range sortedKeys(o) {
		at := field(place, name)
		if inner, isObject := o[name].(object); isObject && !hasAddressKey(withLogin(inner)) {
			return nil, fmt.Errorf("%w, or if it holds the pool's hosts, set output to %s", noAddressKey(at, inner), at)
		}
		named, err := hostsInEntry(at, o[name])
		if err != nil {
			return nil, err
		}
		named[0].nameAfter(name, o[name])
		hosts = append(hosts, named...)
	}
	return hosts, nil
}

// nameAfter names a host after its key in a map, unless the host has the key name.
func (h *outputHost) nameAfter(key string, value any) {
	o, _ := value.(object)
	for own, name := range o {
		if plainKey(own) == "name" && scalarText(name) != "" {
			return
		}
	}
	h.Name = asNodeName(key)
}

// hostsInColumns reads lists, or maps, that stand side by side. A single value beside them is every host's.
func hostsInColumns(place string, o object, addressKey string) ([]outputHost, error) {
	rows := rowsOf(o[addressKey])
	each := make([]object, len(rows))
	for i := range each {
		each[i] = object{}
	}
	for _, key := range sortedKeys(o) {
		column := rowsOf(o[key])
		switch {
		case !isHostKey(key):
			continue
		case len(column) > 0 && !slices.Equal(column, rows):
			return nil, fmt.Errorf("%s: the %d entries of %s do not pair up with the %d of %s; give both one for each host",
				place, len(column), safe(key), len(rows), safe(addressKey))
		case len(rows) > 1 && nameKeys.has(key) && scalarText(o[key]) != "":
			return nil, fmt.Errorf("%s has one %s for %d addresses; give one host one address, or several hosts a list of names",
				place, safe(key), len(rows))
		}
		for i, row := range rows {
			each[i][key] = row.in(o[key])
		}
	}
	hosts := []outputHost{}
	for i, row := range rows {
		host, err := hostFromKeys(item(place, i), each[i])
		if err != nil {
			return nil, err
		}
		if row.key != "" {
			host[0].nameAfter(row.key, each[i])
		}
		hosts = append(hosts, host...)
	}
	return hosts, nil
}

// row is one host's place in a column: its index in a list, and its key too in a map.
type row struct {
	index int
	key   string
}

func rowsOf(column any) (rows []row) {
	switch c := column.(type) {
	case []any:
		for i := range c {
			rows = append(rows, row{index: i})
		}
	case object:
		for i, key := range sortedKeys(c) {
			rows = append(rows, row{i, key})
		}
	}
	return rows
}

// in returns the row's entry in a column, or the value itself if it is no column.
func (r row) in(value any) any {
	switch c := value.(type) {
	case []any:
		if len(c) == 0 {
			return nil
		}
		return c[r.index]
	case object:
		return c[r.key]
	}
	return value
}

// isColumn reports whether the value is a list or a map of plain values.
func isColumn(value any) bool {
	if !isCollection(value) {
		return false
	}
	return !slices.ContainsFunc(rowsOf(value), func(r row) bool { return isCollection(r.in(value)) })
}

// asColumn makes a list of text, which may be one address or several that were joined.
func asColumn(value any) any {
	text, isText := value.(string)
	if !isText {
		return value
	}
	if addresses := splitAddresses(text); len(addresses) > 0 {
		return addresses
	}
	return []any{text}
}

func isCollection(value any) bool {
	switch value.(type) {
	case []any, object:
		return true
	}
	return false
}

// isGroup reports whether the value can only be a number of hosts, and not one.
func isGroup(value any) bool {
	switch v := value.(type) {
	case []any:
		return true
	case string:
		return len(splitAddresses(v)) > 1
	case object:
		single, columns := addressKeys(withLogin(v))
		return len(single) == 0 && len(columns) > 0
	}
	return false
}

// mayHoldHosts tells what could be hosts from a setting, such as a cluster's name.
func mayHoldHosts(value any) bool {
	return isIP(value) || isCollection(value) || isGroup(value)
}
