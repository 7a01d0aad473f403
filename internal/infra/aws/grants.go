package aws

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/ptr"

	"slipway/internal/config"
	"slipway/internal/infra/cloud"
)

const everyProtocol = "-1"

// grant is one rule of a security group. One of its sources is set.
type grant struct {
	config.Ports
	source netip.Prefix
	// group is one of the cluster's parts, or else an ID.
	group, prefixList string
}

func (g grant) String() string {
	ports, source := g.Ports.String(), strings.Replace(g.group, "/", " ", 1)+g.prefixList
	if g.Protocol == everyProtocol {
		ports = "everything"
	}
	if g.source.IsValid() {
		source = g.source.String()
	}
	return ports + " from " + source
}

func grantsFor(rules ...cloud.Rule) (grants []grant) {
	for _, rule := range rules {
		for _, source := range rule.Sources {
			if g := (grant{Ports: rule.Ports, source: source}); !slices.Contains(grants, g) {
				grants = append(grants, g)
			}
		}
	}
	return grants
}

func ipv4Only(rule cloud.Rule) cloud.Rule {
	rule.Sources = slices.DeleteFunc(slices.Clone(rule.Sources), func(source netip.Prefix) bool { return !source.Addr().Is4() })
	return rule
}

// grantsOf leaves out what the cloud controller has added for its load balancers.
func (d *driver) grantsOf(part string) (grants []grant) {
	group := cloud.First(d.seen.groups, func(g types.SecurityGroup) bool { return ptr.Deref(g.GroupId, "") == d.ids.Get(part) })
	for _, permission := range cloud.OrZero(group).IpPermissions {
		ports := config.Ports{Protocol: ptr.Deref(permission.IpProtocol, "")}
		if ports.Protocol != everyProtocol {
			ports.First, ports.Last = int(ptr.Deref(permission.FromPort, 0)), int(ptr.Deref(permission.ToPort, 0))
		}
		addRange := func(source, description *string) {
			if part != clusterGroup || !strings.HasPrefix(ptr.Deref(description, ""), "kubernetes.io/rule/") &&
				!strings.HasPrefix(ptr.Deref(description, ""), "elbv2.k8s.aws/") {
				grants = append(grants, grant{Ports: ports, source: prefix(source)})
			}
		}
		for _, source := range permission.IpRanges {
			addRange(source.CidrIp, source.Description)
		}
		for _, source := range permission.Ipv6Ranges {
			addRange(source.CidrIpv6, source.Description)
		}
		for _, list := range permission.PrefixListIds {
			grants = append(grants, grant{Ports: ports, prefixList: ptr.Deref(list.PrefixListId, "")})
		}
		for _, pair := range permission.UserIdGroupPairs {
			if own := cloud.First(d.seen.resources, func(t resource) bool { return t.id == ptr.Deref(pair.GroupId, "") }); own != nil {
				grants = append(grants, grant{Ports: ports, group: own.part})
			} else if part != clusterGroup {
				grants = append(grants, grant{Ports: ports, group: ptr.Deref(pair.GroupId, "")})
			}
		}
	}
	return grants
}

func (d *driver) permission(g grant) types.IpPermission {
	permission := types.IpPermission{IpProtocol: &g.Protocol}
	if g.Protocol != everyProtocol {
		permission.FromPort, permission.ToPort = new(int32(g.First)), new(int32(g.Last))
	}
	switch {
	case g.source.Addr().Is4():
		permission.IpRanges = []types.IpRange{{CidrIp: new(g.source.String())}}
	case g.source.IsValid():
		permission.Ipv6Ranges = []types.Ipv6Range{{CidrIpv6: new(g.source.String())}}
	case g.prefixList != "":
		permission.PrefixListIds = []types.PrefixListId{{PrefixListId: &g.prefixList}}
	case strings.HasPrefix(g.group, "sg-"):
		permission.UserIdGroupPairs = []types.UserIdGroupPair{{GroupId: &g.group}}
	default:
		permission.UserIdGroupPairs = []types.UserIdGroupPair{{GroupId: new(d.ids.Get(g.group))}}
	}
	return permission
}
