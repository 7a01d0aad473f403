package config_test

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"slipway/internal/config"
)

type hugeFile struct{ name, text, want string }

func hugeFiles() []hugeFile {
	bomb := "a0: &a0 {k: v}\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	return []hugeFile{
		{"alias bomb", bomb, "with its aliases expanded"},
		{"long text repeated", "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [*a, *a, *a, *a, *a]", "with its aliases expanded"},
		{"cycle", "a: &a [*a]", "f:1:8: this alias refers to a value that contains it"},
		{"merge cycle", "a: &a {<<: *a}", "f:1:12: this alias refers to a value that contains it"},
		{"nesting", strings.Repeat("[", 100) + strings.Repeat("]", 100), "f:1:66: values are nested more than 64 deep"},
		{"deeper nesting", strings.Repeat("[", 100_000), "exceeded max depth"},
		{"4 MiB of brackets", strings.Repeat("[", 4<<20), "too many values"},
		{"4 MiB of items", "[" + strings.Repeat("a,", 2<<20-1), "too many values"},
		{"4 MiB of keys", numberedKeys(350_000), "too many values"},
		{"many mistakes", head + numberedKeys(20_000), "\nf: and 19950 more\n"},
		{"exponent", head + "kubernetes: {kubelet: {reservedMemory: [{limits: {memory: 1e-999999999}}]}}", "is not a quantity"},
	}
}

func numberedKeys(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "k%d: v\n", i)
	}
	return b.String()
}

func TestHugeFilesAreRefused(t *testing.T) {
	for _, f := range hugeFiles() {
		t.Run(f.name, func(t *testing.T) {
			_, err := parse(f.text)
			assert.ErrorContains(t, err, f.want)
			assert.Assert(t, len(err.Error()) < 10_000)
		})
	}
}

func TestSizeLimit(t *testing.T) {
	text := head + strings.Repeat("# --- a, b: c\n", 400_000)
	assert.Equal(t, mustParse(t, text[:4<<20]).Name, "demo")

	stdin := strings.NewReader(text)
	_, err := config.Load("-", stdin, "")
	assert.Equal(t, problems(t, err), "<stdin>:1:1: the file is over 4 MiB; check that it is the cluster file")
	assert.Equal(t, len(text)-stdin.Len(), 4<<20+1)
}

func BenchmarkParse(b *testing.B) {
	for _, f := range append(hugeFiles(), hugeFile{name: "starter", text: starterText(b, config.NewStarter("demo"))}) {
		b.Run(f.name, func(b *testing.B) {
			for b.Loop() {
				_, _ = parse(f.text)
			}
		})
	}
}
