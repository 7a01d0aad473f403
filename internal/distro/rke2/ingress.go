package rke2

import (
	"cmp"
	"slices"

	"golang.org/x/mod/semver"

	"slipway/internal/config"
	"slipway/internal/distro"
)

const (
	nginx     = "ingress-nginx"
	traefik   = "traefik"
	noIngress = "none"
)

// defaultsToTraefik reports whether Traefik is the release's own default, and is among the images of its core.
func defaultsToTraefik(release string) bool {
	return semver.Compare(semver.MajorMinor("v"+release), "v1.36") >= 0
}

func chartOf(controller string) string { return "rke2-" + controller }

func (bundledCharts) HasIngress() bool { return true }

func (bundledCharts) ChooseIngress(cfg *config.Cluster, release string, past distro.IngressHistory) string {
	if chosen := cmp.Or(cfg.Kubernetes.Ingress, past.Recorded); chosen != "" {
		return chosen
	}
	if past.Release == "" {
		return firstIngress(cfg, release)
	}
	// The cluster keeps what RKE2 chose for it.
	switch {
	case !defaultsToTraefik(past.Release):
		return nginx
	case past.Charts == nil:
		return ""
	case slices.Contains(past.Charts, chartOf(nginx)):
		return nginx
	case slices.Contains(past.Charts, chartOf(traefik)):
		return traefik
	}
	return noIngress
}

// firstIngress is for a new cluster. It gets ingress-nginx only if the file gives values to that.
func firstIngress(cfg *config.Cluster, release string) string {
	bundled := cfg.Kubernetes.Bundled
	switch {
	case bundled[chartOf(traefik)].Values != nil:
		return traefik
	case bundled[chartOf(nginx)].Values != nil:
		return nginx
	case defaultsToTraefik(release) && !bundled[chartOf(nginx)].Disabled:
		return traefik
	}
	return noIngress
}

// ingressOf returns the controller that runs. It is "" while that is unknown, and RKE2 then keeps the one that it finds.
func ingressOf(c *distro.Cluster) string {
	if c.Config.Kubernetes.Bundled[chartOf(c.Ingress)].Disabled {
		return noIngress
	}
	return c.Ingress
}

func (bundledCharts) IngressWarnings(c *distro.Cluster) []string {
	if ingressOf(c) != nginx {
		return nil
	}
	return []string{"the ingress controller ingress-nginx was retired in March 2026, gets no security fixes, and listens on ports 80 and 443 " +
		"of the nodes; to leave it, set kubernetes.ingress to traefik or none, apply, and move each Ingress to the new class"}
}

// ingressArchives names the images that the core lacks.
func ingressArchives(c *distro.Cluster) []string {
	controller, traefikInCore := ingressOf(c), defaultsToTraefik(c.Versions.Kubernetes)
	mayRunNginx := controller == nginx || controller == "" && !c.Config.Kubernetes.Bundled[chartOf(nginx)].Disabled
	switch {
	case traefikInCore && mayRunNginx:
		return []string{"rke2-images-" + nginx}
	case !traefikInCore && controller == traefik:
		return []string{"rke2-images-" + traefik}
	}
	return nil
}
