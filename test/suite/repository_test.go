package suite

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

// Together, these tests hold that some make target runs every end-to-end case and step.

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	assert.NilError(t, err)
	return string(content)
}

// parseFolder returns a folder's Go files by path.
func parseFolder(t *testing.T, folder string) map[string]*ast.File {
	t.Helper()
	paths, err := filepath.Glob(folder + "/*.go")
	assert.NilError(t, err)
	assert.Assert(t, len(paths) > 0, "%s has no Go files", folder)
	files := map[string]*ast.File{}
	for _, path := range paths {
		files[path], err = parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		assert.NilError(t, err)
	}
	return files
}

// calls reports whether the code calls a function or a method with one of the names.
func calls(code ast.Node, names ...string) bool {
	for node := range ast.Preorder(code) {
		call, isCall := node.(*ast.CallExpr)
		if !isCall {
			continue
		}
		callee := call.Fun
		if selector, isSelector := callee.(*ast.SelectorExpr); isSelector {
			callee = selector.Sel
		}
		if name, isName := callee.(*ast.Ident); isName && slices.Contains(names, name.Name) {
			return true
		}
	}
	return false
}

func TestEveryEndToEndTestDeclaresACase(t *testing.T) {
	tests := 0
	for path, file := range parseFolder(t, "../e2e") {
		assert.Check(t, strings.HasPrefix(read(t, path), "//go:build e2e\n"), "%s must have the build tag e2e, and no other", path)
		for _, declaration := range file.Decls {
			function, isFunction := declaration.(*ast.FuncDecl)
			if !isFunction || !strings.HasPrefix(function.Name.Name, "Test") || function.Name.Name == "TestMain" {
				continue
			}
			tests++
			assert.Check(t, calls(function, "runsIn", "eachDistribution"), "%s must begin with runsIn or eachDistribution", function.Name)
		}
	}
	assert.Assert(t, tests > 0)
}

func TestNoEndToEndTestSkipsItself(t *testing.T) {
	for _, folder := range []string{"../e2e", "../harness"} {
		for path, file := range parseFolder(t, folder) {
			assert.Check(t, !calls(file, "Skip", "Skipf", "SkipNow", "Short"), "%s skips; give the case or the step a tier instead", path)
		}
	}
}

func TestATargetRunsEachTierWhole(t *testing.T) {
	targets := map[Tier]string{Quick: "test", Full: "test-full", Exhaustive: "test-exhaustive"}
	for tier := range Tier(len(tierNames)) {
		_, rest, found := strings.Cut(read(t, "../../Makefile"), "\n"+targets[tier]+": runner\n\t")
		assert.Assert(t, found, "no target runs the tier %s", tier)
		command, _, _ := strings.Cut(rest, "\n")
		assert.Check(t, cmp.Regexp(`^bin/runner -tier `+tier.String()+` `, command))
		assert.Check(t, !strings.Contains(command, " -run "), "make %s leaves cases out", targets[tier])
	}
}

func TestEveryNeedIsBuiltAndHandedToTheTests(t *testing.T) {
	for need, variable := range Variables {
		assert.Check(t, strings.Contains(read(t, "../../Makefile"), "\n"+string(need)+":"), "the Makefile has no target %s", need)
		assert.Check(t, cmp.Contains(read(t, "../../scripts/e2e"), variable+"="))
	}
}
