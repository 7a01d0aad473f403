package helm

import (
	"context"
	"slices"
	"strings"

	"slipway/internal/kubeobj"
)

// shortestDerived keeps a revision's number, which also differs between renderings, from being masked wherever its digits appear.
const shortestDerived = 6

// derivedLines returns the lines of the objects that depend on a secret in a way that the mask does not know, such as a digest of it.
// It finds them by rendering the chart with other secrets. A chart that refuses those has only the mask to go by.
func (c *Chart) derivedLines(ctx context.Context, h history, objects []kubeobj.Object) []string {
	if len(c.Secrets) == 0 {
		return nil
	}
	values, err := c.values()
	if err != nil {
		return nil
	}
	var decoys []string
	kubeobj.MapScalars(values, func(text string, value any) any {
		if _, isText := value.(string); !isText || !slices.Contains(c.Secrets, text) {
			return value
		}
		decoys = append(decoys, decoy(text))
		return decoy(text)
	})
	other, err := c.renderWith(ctx, h, values)
	if err != nil {
		return nil
	}

	steady := map[string]bool{}
	hideDecoys := kubeobj.Mask{Secrets: decoys}.Replacer()
	eachLine(other.objects, func(line string) { steady[hideDecoys.Replace(line)] = true })
	var derived []string
	hideSecrets := kubeobj.Mask{Secrets: c.Secrets}.Replacer()
	eachLine(objects, func(line string) {
		if len(line) >= shortestDerived && !steady[hideSecrets.Replace(line)] {
			derived = append(derived, line)
		}
	})
	return derived
}

// decoy returns another text of the same shape, which a chart's schema is likely to accept too.
func decoy(secret string) string {
	return strings.Map(func(r rune) rune {
		for _, span := range [][2]rune{{'a', 'z'}, {'A', 'Z'}, {'0', '9'}} {
			first, last := span[0], span[1]
			if first <= r && r <= last {
				return first + (r-first+1)%(last-first+1)
			}
		}
		return r
	}, secret)
}

// eachLine visits each line of text in the objects. It skips Secrets, whose values are masked whatever they are.
func eachLine(objects []kubeobj.Object, visit func(line string)) {
	for _, object := range objects {
		if kubeobj.RefOf(object).Is("Secret") {
			continue
		}
		eachText("", object.Object, func(_, text string) {
			for line := range strings.Lines(text) {
				visit(strings.TrimSpace(line))
			}
		})
	}
}
