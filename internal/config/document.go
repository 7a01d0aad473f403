package config

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// parseDocument returns the file's one YAML document, safe to walk, or reports why not and returns nil.
func parseDocument(r *report, data []byte) *yaml.Node {
	text, ok := decodeText(r, data)
	if !ok || !checkDensity(r, text) {
		return nil
	}
	if file, isForeign := foreignText(text); isForeign {
		r.rejectForeign(file)
		return nil
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			break
		}
		switch {
		case err != nil:
			reportSyntax(r, text, err)
			return nil
		case len(doc.Content) == 0 || isNull(doc.Content[0]): // a stray --- holds nothing to lose
		case root != nil:
			r.add(positionOf(&doc), "a second YAML document starts here; a file describes one cluster, so move it to its own file")
			return nil
		default:
			root = doc.Content[0]
			if file, isForeign := foreignDocument(root); isForeign {
				r.rejectForeign(file)
				return nil
			}
		}
	}
	if root == nil {
		r.add(fileStart(), "the file is empty")
		r.next = "delete it, and run `slipway init` to write a starter"
		return nil
	}
	if !checkExpansion(r, root) {
		return nil
	}
	return root
}

func decodeText(r *report, data []byte) (string, bool) {
	if len(data) > maxFileSize {
		r.add(fileStart(), "the file is over 4 MiB; check that it is the cluster file")
		return "", false
	}
	data, _, err := transform.Bytes(xunicode.BOMOverride(transform.Nop), data)
	if err != nil {
		r.add(fileStart(), "%v; save the file as UTF-8", err)
		return "", false
	}
	// The YAML reader refuses these too, but cannot say where they are.
	bad := bytes.IndexFunc(data, func(c rune) bool {
		return c == utf8.RuneError || unicode.IsControl(c) && c != '\t' && c != '\n' && c != '\r'
	})
	if bad >= 0 {
		before := data[:bad]
		line := before[bytes.LastIndexByte(before, '\n')+1:]
		at := position{bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(line) + 1}
		r.add(at, "a control character or a byte that is not UTF-8; remove it, or save the file as UTF-8")
		return "", false
	}
	return string(data), true
}

func reportSyntax(r *report, text string, err error) {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		r.add(fileStart(), "not valid YAML: %s", safe(err.Error()))
		return
	}
	at := position{max(syntax.Mark.Line, 1), max(syntax.Mark.Column, 1)}
	line := lineOf(text, at.line)
	// Text pasted from a web page often has these, and the parser may only stumble on the next line.
	for n := max(at.line-1, 1); n <= at.line; n++ {
		if before, _, found := strings.Cut(lineOf(text, n), "\u00a0"); found && !strings.ContainsAny(before, `#"'`) {
			r.add(position{n, utf8.RuneCountInString(before) + 1}, "a no-break space (U+00A0); replace it with an ordinary space")
			return
		}
	}
	switch tab := strings.IndexByte(line, '\t'); {
	case tab >= 0 && strings.Trim(line[:tab], " ") == "":
		r.add(position{at.line, tab + 1}, "a tab is used for indentation; YAML takes only spaces")
	case strings.HasPrefix(line, "```"):
		r.add(at, "a Markdown code fence is not YAML; remove the line")
	case strings.HasPrefix(syntax.Message, "unknown anchor"):
		r.add(at, "this alias has no anchor above it; if the * is part of a value, put the value in quotes")
	case syntax.ContextMark.Line > 0 && syntax.ContextMark.Line != at.line:
		r.add(at, "not valid YAML: %s (%s from line %d)", safe(syntax.Message), syntax.ContextMsg, syntax.ContextMark.Line)
	default:
		r.add(at, "not valid YAML: %s", safe(syntax.Message))
	}
}

func lineOf(text string, n int) string {
	for line := range strings.Lines(text) {
		if n--; n == 0 {
			return line
		}
	}
	return ""
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// deref follows an alias to its anchor.
func deref(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
