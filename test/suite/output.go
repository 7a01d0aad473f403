package suite

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	caseLine   = regexp.MustCompile(`(?m)` + caseMarker + `(\{.*\})$`)
	stepLine   = regexp.MustCompile(`(?m)` + stepMarker + `(\w+)$`)
	resultLine = regexp.MustCompile(`(?m)^ *--- (PASS|FAIL|SKIP): (\S+) \(`)
)

// ParseCases returns the cases in the output of -test.v -list-cases, in their order.
func ParseCases(output string) ([]Case, error) {
	var cases []Case
	for _, match := range caseLine.FindAllStringSubmatch(output, -1) {
		var c Case
		err := json.Unmarshal([]byte(match[1]), &c)
		if err != nil {
			return nil, fmt.Errorf("reading the declaration %s: %w", match[1], err)
		}
		cases = append(cases, c)
	}
	return cases, nil
}

// Undeclared returns the tests in that output which are no case and contain none. No target would run them.
func Undeclared(output string, cases []Case) []string {
	var names []string
	for _, match := range resultLine.FindAllStringSubmatch(output, -1) {
		name := match[2]
		declares := func(c Case) bool { return c.Name == name || strings.HasPrefix(c.Name, name+"/") }
		if !slices.ContainsFunc(cases, declares) {
			names = append(names, name)
		}
	}
	return names
}

// PassedUpTo returns the last tier that would run no more of a case than the run with this output did.
// It is an error if the case did not pass, or if any part of it was skipped other than for its tier.
func PassedUpTo(output, name string) (Tier, error) {
	var passed bool
	var skipped []string
	for _, match := range resultLine.FindAllStringSubmatch(output, -1) {
		result, test := match[1], match[2]
		if result == "PASS" && test == name {
			passed = true
		}
		if result == "SKIP" && strings.HasPrefix(test, name+"/") {
			skipped = append(skipped, test)
		}
	}
	if !passed {
		return 0, fmt.Errorf("the output does not say that %s passed", name)
	}
	waiting := stepLine.FindAllStringSubmatch(output, -1)
	if len(skipped) > len(waiting) {
		return 0, fmt.Errorf("a step skipped itself, and no tier would run it; it is among %v", skipped)
	}
	upTo := Exhaustive
	for _, match := range waiting {
		var tier Tier
		err := tier.UnmarshalText([]byte(match[1]))
		if err != nil {
			return 0, err
		}
		upTo = min(upTo, tier-1)
	}
	return upTo, nil
}
