package artifact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"slipway/internal/fail"
)

// Resolve asks upstream for the newest patch of a bare Kubernetes minor, and takes the rest from the table.
func (d *Downloads) Resolve(ctx context.Context, want Versions) (Versions, error) {
	if d.unusable != nil {
		return Versions{}, d.unusable
	}
	if d.edition != nil {
		return d.resolveEdition(ctx, want)
	}
	v := want.trimmed()
	var problems []error
	for _, c := range components() {
		problems = append(problems, c.resolvable(*c.version(&v)))
	}
	if err := errors.Join(problems...); err != nil {
		return Versions{}, err
	}
	if minor := cmp.Or(v.Kubernetes, defaultMinor); isBareMinor(minor) {
		patch, err := d.newestPatch(ctx, minor)
		if err != nil {
			return Versions{}, d.explain(ctx, fail.Refused, "finding the newest Kubernetes "+minor, err)
		}
		v.Kubernetes = patch
	}
	return Defaults(v), nil
}

// resolvable refuses what Defaults could only guess at.
func (c component) resolvable(version string) error {
	if version == "" || c.isExact(version) {
		return nil
	}
	if !isBareMinor(version) {
		return c.notAVersion(version)
	}
	if _, known := bestMatch(c.tabled(), version); !known && c.name != "kubernetes" {
		return fail.Invalid.Errorf("no patch release of %s %s is known", c.name, version).Then("give all three numbers, such as %s.0", version)
	}
	return nil
}

func (c component) notAVersion(version string) error {
	example := rowFor(defaultMinor)
	return fail.Invalid.Errorf("%q is not a version of %s", version, c.name).Then("write it like %s", *c.version(&example))
}

// newestPatch falls back on the cache when upstream cannot be reached, so that a warm cache works offline.
func (d *Downloads) newestPatch(ctx context.Context, minor string) (string, error) {
	kubernetes, _ := componentOf("kubelet")
	marker := kubernetesReleases + "stable-" + minor + ".txt"
	text, err := d.getText(ctx, marker)
	if isNetwork(err) && ctx.Err() == nil {
		cached, _ := d.cache.readIndex() // with no usable cache, the network's error is the one to report
		if patch, ok := bestMatch(cached.versions(kubernetes), minor); ok {
			return patch, nil
		}
	}
	if err != nil {
		return "", err
	}
	patch := strings.TrimPrefix(strings.TrimSpace(text), "v")
	if !kubernetes.isExact(patch) || Minor(patch) != minor {
		return "", fmt.Errorf("%s holds %.40q, which is not a release of %s", marker, text, minor)
	}
	return patch, nil
}
