// Package supply chooses a cluster's exact versions, and fetches their programs and images from a bundle or by download.
package supply

import (
	"os"
	"path/filepath"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/config"
	"slipway/internal/record"
)

// Settings say where artifacts may come from.
type Settings struct {
	Config  *config.Cluster
	Store   *record.Store
	Edition *artifact.Edition
	// Value returns what a secret in the file refers to.
	Value func(config.Secret) string
	// Bundle is the folder that the user gave, if any.
	Bundle string
	// WritesBundle lets a cluster download what the bundle that it last used lacks.
	WritesBundle bool
	// KeepsCharts lets downloaded charts be cached.
	KeepsCharts bool
	Now         func() time.Time
}

// Supply is one command's source of artifacts.
type Supply struct {
	Settings
	Source artifact.Source
	Charts *artifact.ChartCache
	// Packer is nil for a user who has no cache folder.
	Packer *artifact.Packer
}

// New prefers the given bundle, then the one last used if it is still there, then downloads. Bundle then names the one in use.
func New(settings Settings) (*Supply, error) {
	s := &Supply{Settings: settings}
	bundle, err := s.openBundle()
	if err != nil {
		return nil, err
	}
	options := artifact.Options{Edition: s.Edition}
	if site := s.Config.Artifacts; site != nil {
		options.Mirror = site.At(site.Mirror, s.Value)
	}
	switch downloads := artifact.NewDownloads(options); {
	case bundle == nil:
		s.Source = downloads
	case s.WritesBundle && settings.Bundle == "":
		s.Source = artifact.Fallback{Bundle: bundle.Of(s.Edition), Other: downloads}
	default:
		s.Source = bundle.Of(s.Edition)
	}
	s.Charts = artifact.NewChartCache(bundle, options)
	s.Charts.Repairs = s.WritesBundle && settings.Bundle == ""
	s.Charts.Keep = s.KeepsCharts
	if cache, err := os.UserCacheDir(); err == nil {
		s.Packer = artifact.NewPacker(filepath.Join(cache, "slipway", "packed"))
	}
	return s, nil
}

// openBundle returns nil if there is none.
func (s *Supply) openBundle() (_ *artifact.Bundle, err error) {
	if s.Bundle != "" {
		s.Bundle, err = filepath.Abs(s.Bundle)
		if err != nil {
			return nil, err
		}
		return artifact.OpenBundle(s.Bundle)
	}
	if last := s.Store.Read().Bundle; last != "" {
		if bundle, err := artifact.OpenBundle(last); err == nil {
			s.Bundle = last
			return bundle, nil
		}
	}
	return nil, nil
}
