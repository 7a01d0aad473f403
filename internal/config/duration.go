package config

import (
	"fmt"
	"strings"
	"time"
)

// Duration is written as in "8760h".
type Duration struct{ time.Duration }

// String leaves out trailing zero minutes and seconds.
func (d Duration) String() string {
	text := d.Duration.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. Units must be in lower case: 6M may mean months.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%s is not a duration; use the units h, m and s, as in 90s or 8760h (a year)", quote(string(text)))
	}
	d.Duration = parsed
	return nil
}
