package cli

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	"github.com/spf13/cobra"
	"gotest.tools/v3/assert"

	"slipway/internal/config"
)

const repository = "../.."

var (
	// commandMention has what comes before the program's name, and then its words up to the next punctuation.
	commandMention = regexp.MustCompile("(?m)(^ *|`|\\b(?:[Rr]un|[Ss]ee|[Uu]se|with|then|&&) |[^\\w/.-])slipway((?: +[^\\s`,;:()]+)+)")
	flagMention    = regexp.MustCompile(`\b(?:[Pp]ass|[Gg]ive|with|without|leave out|another) (--[a-z][a-z-]*)`)
	pageMention    = regexp.MustCompile(`(?:^|[^\w/])(docs/[\w/-]+\.md)(?:#([\w-]+))?`)
	keyMention     = regexp.MustCompile(`(?:^| )([a-z]+(?:\.[a-z][A-Za-z0-9]+)+)(?:$|[ ,;:])`)
	heading        = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor    = regexp.MustCompile(`[^\w -]`)

	// sentenceWords may follow "run slipway" where it names no command.
	sentenceWords      = []string{"again", "as", "from", "in", "on", "there", "under", "where", "with"}
	otherProgramsFlags = []string{"--cloud-init"}
)

// mentions checks what a text names against the program and its manual.
type mentions struct {
	root   *cobra.Command
	schema *jsonschema.Schema
}

func newMentions(t *testing.T) mentions {
	m := mentions{root: new(app).rootCommand(), schema: &jsonschema.Schema{}}
	addCompletion(m.root)
	schema, err := config.Schema()
	assert.NilError(t, err)
	assert.NilError(t, json.Unmarshal(schema, m.schema))
	return m
}

// wrong lists the commands, flags and pages that the text names and that do not exist.
func (m mentions) wrong(text string) (wrong []string) {
	for _, match := range commandMention.FindAllStringSubmatch(text, -1) {
		wrong = append(wrong, m.wrongInCommand(match[1], strings.Fields(match[2]))...)
	}
	for _, match := range flagMention.FindAllStringSubmatch(text, -1) {
		if !anyHasFlag(m.root, match[1]) && !slices.Contains(otherProgramsFlags, match[1]) {
			wrong = append(wrong, match[1])
		}
	}
	for _, match := range pageMention.FindAllStringSubmatch(text, -1) {
		if !pageHas(match[1], match[2]) {
			wrong = append(wrong, strings.TrimSuffix(match[1]+"#"+match[2], "#"))
		}
	}
	return wrong
}

func (m mentions) wrongInCommand(before string, words []string) (wrong []string) {
	for i := range words {
		words[i] = strings.TrimRight(words[i], `."`)
	}
	command, rest, _ := m.root.Find(words)
	isPlaceholder := strings.ContainsAny(words[0], "%[ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	if command == m.root && !strings.HasPrefix(words[0], "-") {
		// The program is also the subject of many sentences.
		isCommand := before == "`" || slices.Contains([]string{"run ", "see ", "use "}, strings.ToLower(before)) ||
			len(words) > 1 && strings.HasPrefix(words[1], "--")
		if isCommand && !isPlaceholder && !slices.Contains(sentenceWords, words[0]) {
			return []string{"slipway " + words[0]}
		}
		return nil
	}
	takesNoArguments := command.HasSubCommands() && command != m.root
	if before == "`" && takesNoArguments && len(rest) > 0 && !strings.ContainsAny(rest[0], "-%|ABCDEFGHIJKLMNOPQRSTUVWXYZ") {
		return []string{command.CommandPath() + " " + rest[0]}
	}
	for _, word := range rest {
		if slices.Contains([]string{"--", "|", "&&", "#", "slipway", "or", "and"}, word) {
			break
		}
		if name, _, _ := strings.Cut(word, "="); strings.HasPrefix(name, "--") && !hasFlag(command, name) {
			wrong = append(wrong, command.CommandPath()+" "+name)
		}
	}
	return wrong
}

func hasFlag(command *cobra.Command, flag string) bool {
	return flag == "--help" || flag == "--version" || command.Flag(strings.TrimPrefix(flag, "--")) != nil
}

func anyHasFlag(command *cobra.Command, flag string) bool {
	return hasFlag(command, flag) || slices.ContainsFunc(command.Commands(), func(child *cobra.Command) bool { return anyHasFlag(child, flag) })
}

func pageHas(page, anchor string) bool {
	text, err := os.ReadFile(filepath.Join(repository, page))
	isAnchor := func(match []string) bool {
		return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor
	}
	return err == nil && (anchor == "" || slices.ContainsFunc(heading.FindAllStringSubmatch(string(text), -1), isAnchor))
}

// wrongKeys lists the keys of the cluster file that advice names, such as kubernetes.version, and that do not exist.
func (m mentions) wrongKeys(advice string) (wrong []string) {
	for _, match := range keyMention.FindAllStringSubmatch(advice, -1) {
		schema := m.schema
		for i, key := range strings.Split(match[1], ".") {
			if schema.Properties == nil {
				break
			}
			var found bool
			if schema, found = schema.Properties.Get(key); !found {
				if i > 0 {
					wrong = append(wrong, match[1])
				}
				break
			}
		}
	}
	return wrong
}

// constantText returns a string literal, or a sum that has some, with %s for each other term.
func constantText(node ast.Node) (string, bool) {
	switch n := node.(type) {
	case *ast.BasicLit:
		text, err := strconv.Unquote(n.Value)
		return text, err == nil && n.Kind == token.STRING
	case *ast.BinaryExpr:
		left, leftIsText := constantText(n.X)
		right, rightIsText := constantText(n.Y)
		return left + right, n.Op == token.ADD && (leftIsText || rightIsText)
	}
	return "%s", false
}

// eachText calls visit for every string in the program. isAdvice is set for those that are given to Then.
func eachText(t *testing.T, visit func(where, text string, isAdvice bool)) {
	files := token.NewFileSet()
	err := filepath.WalkDir(filepath.Join(repository, "internal"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		advice := map[ast.Node]bool{}
		ast.Inspect(file, func(node ast.Node) bool {
			if call, isCall := node.(*ast.CallExpr); isCall && len(call.Args) > 0 {
				method, isMethod := call.Fun.(*ast.SelectorExpr)
				advice[call.Args[0]] = isMethod && method.Sel.Name == "Then"
			}
			text, isText := constantText(node)
			if isText {
				visit(files.Position(node.Pos()).String(), text, advice[node])
			}
			return !isText
		})
		return nil
	})
	assert.NilError(t, err)
}

func TestAllThatAMessageNamesExists(t *testing.T) {
	m, commands := newMentions(t), 0
	eachText(t, func(where, text string, isAdvice bool) {
		commands += strings.Count(text, "`slipway ")
		wrong := m.wrong(text)
		if isAdvice {
			wrong = append(wrong, m.wrongKeys(text)...)
		}
		for _, name := range wrong {
			t.Errorf("%s: there is no %s", where, name)
		}
	})
	assert.Check(t, commands > 0, "the sources were not read")
}

func TestAllCommandsInTheManualExist(t *testing.T) {
	m := newMentions(t)
	pages, _ := filepath.Glob(repository + "/docs/*.md")
	more, _ := filepath.Glob(repository + "/docs/*/*.md")
	for _, page := range slices.Concat(pages, more, []string{repository + "/README.md"}) {
		text, err := os.ReadFile(page)
		assert.NilError(t, err)
		for _, match := range commandMention.FindAllStringSubmatch(string(text), -1) {
			for _, name := range m.wrongInCommand(match[1], strings.Fields(match[2])) {
				t.Errorf("%s: there is no %s", page, name)
			}
		}
	}
}

func TestWrongMentionsAreFound(t *testing.T) {
	m := newMentions(t)
	for text, want := range map[string]string{
		"slipway did not create it; run slipway apply --yes, or see docs/plans.md#the-summary": "[]",
		"run slipway repair":                          "[slipway repair]",
		"`slipway certs rotate` does that":            "[slipway certs rotate]",
		"then slipway status --out FILE shows it":     "[slipway status --out]",
		"`slipway ssh cp-1 -- journalctl --no-pager`": "[]",
		"pass --force":                                "[--force]",
		"see docs/nothing.md, or docs/plans.md#none":  "[docs/nothing.md docs/plans.md#none]",
	} {
		assert.Check(t, fmt.Sprint(m.wrong(text)) == want, "%s: %s", text, m.wrong(text))
	}
	assert.DeepEqual(t, m.wrongKeys("set kubernetes.version or kubernetes.release in slipway.yaml"), []string{"kubernetes.release"})
}
