package config

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// spellings are the keys under which outputs give one fact about a host, in ranks. The first rank with a value decides.
// Letter case, hyphens and underscores do not count.
type spellings []string

const privateSpellings = "private_address private_addresses private_ip private_ips private_ipv4 private_ip_address private_ip_addresses " +
	"internal_address internal_addresses internal_ip internal_ips ipv4_address_private ipv4_private network_ip"

var (
	loginKeys = spellings{
		"address addresses",
		"ssh_address ssh_host ansible_host",
		"public_address public_addresses public_ip public_ips public_ipv4 public_ip_address public_ip_addresses " +
			"external_address external_ip external_ips floating_ip floating_ips nat_ip ipv4_public",
		"ip ips ip_address ip_addresses ipv4 ipv4_address ipv4_addresses access_ip_v4 default_ip_address default_ipv4_address main_ip",
		"public_dns fqdn dns_name host",
		privateSpellings,
		"ipv6 ipv6_address public_ipv6",
	}
	privateKeys = spellings{"private_address", privateSpellings}
	nameKeys    = spellings{"name names", "node_name node_names hostname_override", "hostname hostnames"}
	userKeys    = spellings{"ssh_user ssh_username ansible_user", "user", "username admin_username"}
	portKeys    = spellings{"ssh_port ansible_port", "port"}
	keyFileKeys = spellings{"ssh_private_key_file ssh_key_path key_path private_key_file private_key_path ansible_ssh_private_key_file", "key"}
	hostKeyKeys = spellings{"host_key ssh_host_key ssh_hosts_keys"}

	// These four are KubeOne's.
	bastionKeys        = spellings{"bastion bastion_host"}
	bastionUserKeys    = spellings{"bastion_user"}
	bastionPortKeys    = spellings{"bastion_port"}
	bastionHostKeyKeys = spellings{"bastion_host_key"}
)

func inRank(rank, key string) bool {
	return slices.Contains(strings.Fields(plainKey(rank)), plainKey(key))
}

func (s spellings) has(key string) bool { return inRank(strings.Join(s, " "), key) }

// textIn returns the value that the object has for this fact, or "".
func (s spellings) textIn(o object) (string, error) {
	for _, rank := range s {
		var first, text string
		for _, key := range sortedKeys(o) {
			value := scalarText(o[key])
			switch {
			case value == "" || !inRank(rank, key):
			case text == "":
				first, text = key, value
			case value != text:
				return "", fmt.Errorf("%s and %s differ, and either could be meant; keep one in the output", safe(first), safe(key))
			}
		}
		if text != "" {
			return text, nil
		}
	}
	return "", nil
}

// isHostKey reports whether slipway reads the key in lists that stand side by side.
func isHostKey(key string) bool {
	all := slices.Concat(loginKeys, nameKeys, userKeys, portKeys, keyFileKeys, hostKeyKeys,
		bastionKeys, bastionUserKeys, bastionPortKeys, bastionHostKeyKeys, spellings{"role"})
	return all.has(key)
}

// addressKeys returns the keys that hold one address, and those that hold a column of them, the longest first.
func addressKeys(o object) (single, columns []string) {
	for _, key := range sortedKeys(o) {
		switch {
		case !loginKeys.has(key):
		case scalarText(o[key]) != "":
			single = append(single, key)
		case isAddressColumn(o[key]):
			columns = append(columns, key)
		}
	}
	slices.SortStableFunc(columns, func(a, b string) int { return len(rowsOf(o[b])) - len(rowsOf(o[a])) })
	return single, columns
}

// hasAddressKey reports whether the object describes hosts by its keys, even if their addresses are still empty.
func hasAddressKey(o object) bool {
	for key, value := range o {
		if loginKeys.has(key) && (!isCollection(value) || isAddressColumn(value)) {
			return true
		}
	}
	return false
}

// isAddressColumn is isColumn, but not for an object that is itself a host.
func isAddressColumn(value any) bool {
	o, _ := value.(object)
	return isColumn(value) && !hasAddressKey(o)
}

func noAddressKey(place string, o object) error {
	if len(o) == 0 {
		return fmt.Errorf("%s is empty; give it an address", place)
	}
	return fmt.Errorf("%s has no key that slipway knows for an address; rename %s to address, public_ip or private_ip", place, listKeys(o))
}

// withLogin adds the keys that k0sctl's hosts, and others modelled on Terraform's connection block, have one level down.
func withLogin(o object) object {
	for _, key := range []string{"ssh", "openSSH", "connection"} {
		if login, isObject := o[key].(object); isObject && (login["address"] != nil || login["host"] != nil) {
			o = maps.Clone(o)
			maps.Copy(o, login)
		}
	}
	return o
}

// hostFromKeys reads one host, and ignores the keys that it does not know.
func hostFromKeys(place string, o object) ([]outputHost, error) {
	host, err := readHostKeys(o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	return []outputHost{host}, nil
}

func readHostKeys(o object) (h outputHost, err error) {
	var private, port, bastionPort string
	for _, fact := range []struct {
		keys spellings
		into *string
	}{
		{loginKeys, &h.Address},
		{privateKeys, &private},
		{nameKeys, &h.Name},
		{userKeys, &h.User},
		{portKeys, &port},
		{keyFileKeys, &h.Key},
		{hostKeyKeys, &h.HostKey},
		{bastionKeys, &h.bastion.Address},
		{bastionUserKeys, &h.bastion.User},
		{bastionPortKeys, &bastionPort},
		{bastionHostKeyKeys, &h.bastion.HostKey},
	} {
		if *fact.into, err = fact.keys.textIn(o); err != nil {
			return h, err
		}
	}
	if h.Address == "" {
		return h, errors.New("it has no address; run `terraform apply`, then write the file again")
	}
	h.Address = withoutPrefixLength(h.Address)
	h.Name = asNodeName(h.Name)
	h.role = roleIn(o)
	if private != "" {
		if h.PrivateAddress, err = netip.ParseAddr(withoutPrefixLength(private)); err != nil {
			return h, fmt.Errorf("the private address %s is not an IP address", quote(private))
		}
	}
	if h.Port, err = parsePort(port); err != nil {
		return h, err
	}
	h.bastion.Key = h.Key
	h.bastion.Port, err = parsePort(bastionPort)
	return h, err
}

func roleIn(o object) string {
	var roles []string
	for key, value := range o {
		if !inRank("role roles", key) {
			continue
		}
		roles = append(roles, scalarText(value))
		list, _ := value.([]any)
		for _, role := range list {
			roles = append(roles, scalarText(role))
		}
	}
	return canonicalRole(roles)
}

// parsePort returns 0 for "".
func parsePort(text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	port, err := strconv.ParseUint(strings.TrimSuffix(text, ".0"), 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("port must be a whole number from 1 to 65535")
	}
	return int(port), nil
}

// scalarText returns text or a number as text, and "" for anything else.
func scalarText(value any) string {
	switch v := value.(type) {
	case string:
		return strings.TrimSpace(v)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return ""
}

// withoutPrefixLength turns 10.0.0.5/24, as hypervisors report an address, into 10.0.0.5. A network's range stays as it is.
func withoutPrefixLength(address string) string {
	prefix, err := netip.ParsePrefix(address)
	if err != nil || prefix == prefix.Masked() && !prefix.IsSingleIP() {
		return address
	}
	return prefix.Addr().String()
}

// asNodeName spells a Terraform name, such as Worker_1, as Kubernetes wants it.
func asNodeName(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }
