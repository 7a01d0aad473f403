package leak

import (
	"encoding/base64"
	"net/url"
	"testing"

	"gotest.tools/v3/assert"
)

func TestACanaryIsFoundInEveryEncoding(t *testing.T) {
	planted, other := NewCanary("planted"), NewCanary("other")
	texts := []string{planted.Value(), url.QueryEscape(planted.Value()), url.PathEscape(planted.Value())}
	for _, before := range []string{"", "u", "u:", "me:"} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			texts = append(texts, "-"+encoding.EncodeToString([]byte(before+planted.Value())))
		}
	}
	for _, text := range texts {
		assert.DeepEqual(t, Find("auth = "+text+"\n", []Canary{other, planted}), []string{"planted"})
	}
}
