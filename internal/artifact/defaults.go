package artifact

import "cmp"

const defaultMinor = "1.34"

// table holds the default versions for each supported Kubernetes minor, oldest first.
func table() []Versions {
	row := func(kubernetes, etcd, containerd, crictl, coreDNS, pause string) Versions {
		return Versions{
			Kubernetes: kubernetes, Etcd: etcd, Containerd: containerd, Crictl: crictl, CoreDNS: coreDNS, Pause: pause,
			Runc: "1.4.3", CNI: "1.9.1", Busybox: "1.37.0", HAProxy: "3.2.12",
		}
	}
	return []Versions{
		row("1.31.14", "3.5.33", "1.7.30", "1.31.1", "1.11.3", "3.10"),
		row("1.32.13", "3.5.33", "2.0.7", "1.32.0", "1.11.3", "3.10"),
		row("1.33.13", "3.5.33", "2.1.5", "1.33.0", "1.12.0", "3.10"),
		row("1.34.4", "3.6.14", "2.1.5", "1.34.0", "1.12.1", "3.10.1"),
		row("1.35.12", "3.6.14", "2.2.1", "1.35.0", "1.13.1", "3.10.1"),
		row("1.36.8", "3.6.14", "2.3.4", "1.36.0", "1.14.2", "3.10.2"),
		row("1.37.3", "3.7.1", "2.3.4", "1.37.0", "1.14.6", "3.10.2"),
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

// tabled lists the component's versions in the table.
func (c component) tabled() []string {
	var versions []string
	for _, row := range table() {
		versions = append(versions, *c.version(&row))
	}
	return versions
}
