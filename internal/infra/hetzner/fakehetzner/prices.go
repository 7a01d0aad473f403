package fakehetzner

import "fmt"

type amount struct {
	Net   string `json:"net"`
	Gross string `json:"gross"`
}

func euros(net float64) amount {
	return amount{fmt.Sprintf("%.10f", net), fmt.Sprintf("%.10f", net*1.19)}
}

type rent struct {
	Location string `json:"location"`
	Hourly   amount `json:"price_hourly"`
	Monthly  amount `json:"price_monthly"`
}

type rentWithTraffic struct {
	rent
	IncludedTraffic int    `json:"included_traffic"`
	PerTerabyte     amount `json:"price_per_tb_traffic"`
}

type priced struct {
	ID     int64             `json:"id"`
	Name   string            `json:"name"`
	Prices []rentWithTraffic `json:"prices"`
}

// pricedAt charges a euro more outside Europe.
func pricedAt(id int64, name string, monthly float64, where []location) priced {
	p := priced{ID: id, Name: name}
	for _, l := range where {
		local := monthly
		if l.NetworkZone != "eu-central" {
			local++
		}
		p.Prices = append(p.Prices, rentWithTraffic{rent: rent{l.Name, euros(local / 624), euros(local)}, PerTerabyte: euros(1)})
	}
	return p
}

type balancerType struct {
	priced
	Description     string `json:"description"`
	Deprecated      null   `json:"deprecated"`
	MaxCertificates int    `json:"max_assigned_certificates"`
	MaxConnections  int    `json:"max_connections"`
	MaxServices     int    `json:"max_services"`
	MaxTargets      int    `json:"max_targets"`
}

func smallestBalancer() balancerType {
	return balancerType{priced: pricedAt(1, "lb11", 7.5, locations()), MaxCertificates: 10, MaxConnections: 10000, MaxServices: 5, MaxTargets: 25}
}

type addressPrices struct {
	Type   string `json:"type"`
	Prices []rent `json:"prices"`
}

func priceList(hidden bool) envelope {
	servers, balancers, ipv4 := []priced{}, []priced{}, addressPrices{"ipv4", []rent{}}
	if !hidden {
		for _, t := range serverTypes() {
			servers = append(servers, t.priced)
		}
		for _, l := range locations() {
			ipv4.Prices = append(ipv4.Prices, rent{l.Name, euros(0.0008), euros(0.5)})
		}
		balancers = append(balancers, smallestBalancer().priced)
	}
	storage := envelope{"price_per_gb_month": euros(0.05)}
	return envelope{
		"currency": "EUR", "vat_rate": "19.00", "server_types": servers, "load_balancer_types": balancers, "primary_ips": []addressPrices{ipv4},
		"floating_ip": envelope{"price_monthly": euros(3)}, "floating_ips": []addressPrices{},
		"image": storage, "volume": storage, "server_backup": envelope{"percentage": "20.00"},
	}
}
