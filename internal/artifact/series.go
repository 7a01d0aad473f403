package artifact

import "time"

// A series is the releases of a component that share a minor version.
type series struct {
	component string
	// floor is the oldest release with every security fix of the project's own that the series has had.
	floor string
	// newest is what a bare minor means where upstream is not asked.
	newest string
	// ends is the last day of security fixes, or "" if upstream has named none.
	ends string
}

// knownSeries lists each component's series, oldest first. Check it against upstream before every release.
// Where upstream names only a month or a quarter, ends is its last day.
func knownSeries() []series {
	return []series{
		{"kubernetes", "1.31.12", "1.31.14", "2025-11-11"},
		{"kubernetes", "1.32.8", "1.32.13", "2026-02-28"},
		{"kubernetes", "1.33.4", "1.33.13", "2026-06-28"},
		{"kubernetes", "1.34.0", "1.34.12", "2026-10-27"},
		{"kubernetes", "1.35.0", "1.35.12", "2027-02-28"},
		{"kubernetes", "1.36.0", "1.36.8", "2027-06-28"},
		{"kubernetes", "1.37.0", "1.37.4", "2027-10-28"},

		{"etcd", "3.5.33", "3.5.37", ""},
		{"etcd", "3.6.14", "3.6.18", ""},
		{"etcd", "3.7.1", "3.7.5", ""},

		{"containerd", "1.7.36", "1.7.36", "2026-09-30"},
		{"containerd", "2.0.15", "2.0.15", "2027-03-31"},
		{"containerd", "2.1.9", "2.1.9", "2026-07-03"},
		{"containerd", "2.2.10", "2.2.10", "2026-11-06"},
		{"containerd", "2.3.9", "2.3.9", "2028-04-30"},
		{"containerd", "2.4.3", "2.4.3", "2027-05-16"},

		// A series of runc ends when the third one after it is released, which is planned for each April and October.
		{"runc", "1.3.7", "1.3.7", "2026-11-27"},
		{"runc", "1.4.5", "1.4.5", "2027-04-30"},
		{"runc", "1.5.4", "1.5.4", "2027-10-31"},
		{"runc", "1.6.1", "1.6.1", "2028-04-30"},

		{"cni", "1.9.0", "1.9.1", ""},
		{"cni", "1.10.0", "1.10.0", ""},

		{"haproxy", "3.0.24", "3.0.27", "2029-06-30"},
		{"haproxy", "3.2.20", "3.2.26", "2030-06-30"},
	}
}

// seriesOf returns the version's own series or, for one that is not listed, the next that is.
// It is zero for a version that is newer than them all.
func seriesOf(component, version string) series {
	for _, s := range knownSeries() {
		if s.component == component && compare(Minor(s.floor), Minor(version)) >= 0 {
			return s
		}
	}
	return series{}
}

// ended compares dates as text, which orders them in this form.
func (s series) ended(now time.Time) bool {
	return s.ends != "" && now.UTC().Format(time.DateOnly) > s.ends
}
