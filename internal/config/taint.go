package config

import (
	"fmt"
	"strings"
)

// Taint is written as "key=value:Effect" or "key:Effect".
type Taint struct{ Key, Value, Effect string }

func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + t.Effect
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}

// MarshalText implements encoding.TextMarshaler.
func (t Taint) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. The effect may be in any letter case.
func (t *Taint) UnmarshalText(text []byte) error {
	pair, written, _ := strings.Cut(string(text), ":")
	key, value, _ := strings.Cut(pair, "=")
	effects := []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}
	effect, known := matchFold(written, effects)
	switch {
	case !known:
		return fmt.Errorf("%s is not a taint; write key=value:Effect or key:Effect, where Effect is %s", quote(string(text)), orList(effects))
	case !isLabelKey(key):
		return fmt.Errorf("%s %s", quote(key), notLabelKey)
	case !isLabelValue(value):
		return fmt.Errorf("%s %s", quote(value), notLabelVal)
	}
	*t = Taint{Key: key, Value: value, Effect: effect}
	return nil
}
