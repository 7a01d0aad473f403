package artifact

import "cmp"

const defaultMinor = "1.37"

// table holds the default versions for each supported Kubernetes minor, oldest first.
// A component that knownSeries lists takes the newest release of the series named here.
func table() []Versions {
	row := func(kubernetes, etcd, crictl, coreDNS, pause string) Versions {
		return Versions{
			Kubernetes: seriesOf("kubernetes", kubernetes).newest,
			Etcd:       seriesOf("etcd", etcd).newest,
			Containerd: seriesOf("containerd", "2.3").newest,
			Runc:       seriesOf("runc", "1.5").newest,
			CNI:        seriesOf("cni", "1.9").newest,
			HAProxy:    seriesOf("haproxy", "3.2").newest,
			Crictl:     crictl, CoreDNS: coreDNS, Pause: pause, Busybox: "1.37.0",
		}
	}
	return []Versions{
		row("1.31", "3.5", "1.31.1", "1.11.3", "3.10"),
		row("1.32", "3.5", "1.32.0", "1.11.3", "3.10"),
		row("1.33", "3.5", "1.33.0", "1.12.0", "3.10"),
		row("1.34", "3.6", "1.34.0", "1.12.1", "3.10.1"),
		row("1.35", "3.6", "1.35.0", "1.13.1", "3.10.1"),
		row("1.36", "3.6", "1.36.0", "1.14.2", "3.10.2"),
		row("1.37", "3.7", "1.37.0", "1.14.6", "3.10.2"),
	}
}

// rowFor returns the row of a Kubernetes version's minor, or the nearest one.
func rowFor(kubernetes string) Versions {
	rows := table()
	for _, row := range rows {
		if compare(Minor(row.Kubernetes), Minor(kubernetes)) >= 0 {
			return row
		}
	}
	return rows[len(rows)-1]
}

// Defaults fills in the versions that are empty or a bare minor from the table alone, with no I/O.
// A minor that the table lacks becomes its first release.
func Defaults(want Versions) Versions {
	v := want.trimmed()
	row := rowFor(cmp.Or(v.Kubernetes, defaultMinor))
	for _, c := range components() {
		switch version := c.version(&v); {
		case *version == "":
			*version = *c.version(&row)
		case isBareMinor(*version) && !c.isExact(*version):
			known, _ := bestMatch(c.tabled(), *version)
			*version = cmp.Or(known, *version+".0")
		}
	}
	return v
}

// tabled lists the component's versions in the table, and the newest of each of its series.
func (c component) tabled() []string {
	var versions []string
	for _, row := range table() {
		versions = append(versions, *c.version(&row))
	}
	for _, s := range knownSeries() {
		if s.component == c.name {
			versions = append(versions, s.newest)
		}
	}
	return versions
}
