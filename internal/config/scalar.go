package config

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/invopop/jsonschema"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Leading zeros are refused: YAML 1.1 reads 010 as eight and YAML 1.2 as ten.
var integerPattern = regexp.MustCompile(`^[-+]?(0|[1-9]\d*)$`)

// scalar reads source text as the type that the schema wants, whatever type YAML would guess for it.
func scalar(path, text string, s *jsonschema.Schema) (any, error) {
	switch {
	case s.Type == "boolean":
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			return true, nil
		case "false", "no", "off":
			return false, nil
		}
	case s.Type == "integer":
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && integerPattern.MatchString(text) && inBounds(n, s) {
			return n, nil
		}
	case s.Type == "number":
		if n, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(n) && !math.IsInf(n, 0) {
			return n, nil
		}
	case s.Enum != nil:
		if choice, ok := matchFold(text, choicesOf(s)); ok {
			return choice, nil
		}
		if text == "" && path == "provider.local.engine" { // the one choice whose default has no name
			return text, nil
		}
	default:
		return text, checkFormat(text, s.Format)
	}
	return nil, fmt.Errorf("must be %s, not %s", wanted(s), quote(text))
}

func inBounds(n int64, s *jsonschema.Schema) bool {
	low, noLow := s.Minimum.Int64()
	high, noHigh := s.Maximum.Int64()
	return (noLow != nil || n >= low) && (noHigh != nil || n <= high)
}

func checkFormat(text, format string) error {
	var err error
	var want string
	switch format {
	case formatDuration:
		return new(Duration).UnmarshalText([]byte(text))
	case formatTaint:
		return new(Taint).UnmarshalText([]byte(text))
	case formatPorts:
		return new(Ports).UnmarshalText([]byte(text))
	case formatRange:
		_, err = netip.ParsePrefix(text)
		want = "an address range, such as 10.244.0.0/16"
	case formatAddress:
		_, err = netip.ParseAddr(text)
		want = "an IP address, such as 10.96.0.10"
	case formatQuantity:
		err = checkQuantity(text)
		want = "a quantity, such as 100Mi"
	case formatTime:
		_, err = time.Parse(time.RFC3339, text)
		want = "a time, such as 2030-01-31T12:00:00Z"
	}
	if err != nil {
		return fmt.Errorf("%s is not %s", quote(text), want) // the parsers' own errors repeat the text unredacted
	}
	return nil
}

// The quantity parser takes minutes over an exponent such as 1e-999999999.
var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)

func checkQuantity(text string) error {
	if len(text) > maxShown || hugeExponent.MatchString(text) {
		return errors.New("out of range")
	}
	_, err := resource.ParseQuantity(text)
	return err
}

// wanted describes the values that a scalar may have.
func wanted(s *jsonschema.Schema) string {
	switch {
	case s.Enum != nil:
		return orList(choicesOf(s))
	case s.Type == "boolean":
		return "true or false"
	case s.Type == "integer" && s.Maximum != "":
		return fmt.Sprintf("a whole number from %s to %s", s.Minimum, s.Maximum)
	case s.Type == "integer":
		return "a whole number"
	case s.Type == "number":
		return "a number"
	case s.Format == formatRange:
		return "an address range"
	case s.Format == formatTaint:
		return "text such as key=value:NoSchedule"
	}
	return "text"
}

func choicesOf(s *jsonschema.Schema) []string {
	choices := make([]string, len(s.Enum))
	for i, choice := range s.Enum {
		choices[i] = fmt.Sprint(choice)
	}
	return choices
}
