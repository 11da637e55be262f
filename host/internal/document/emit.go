package document

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/host/internal/tree"
)

// maxInline is the most items that are written on one line, as {a: 1} or [1, 2].
const maxInline = 8

// AppendYAML writes a value as one YAML document, in the order of its keys.
func AppendYAML(out []byte, n *tree.Node) []byte {
	if n.Kind < tree.List || len(n.Items) == 0 {
		return append(appendInline(out, n), '\n')
	}
	return appendBlock(out, n, "", "")
}

// appendBlock writes a list or map an item a line. The first line begins with lead, and the others with indent.
func appendBlock(out []byte, n *tree.Node, lead, indent string) []byte {
	for i := range n.Items {
		item := &n.Items[i]
		if n.Kind == tree.List && !fitsLine(item) {
			out = appendBlock(out, item, lead+"- ", indent+"  ")
		} else if out = append(out, lead...); n.Kind == tree.List {
			out = append(appendInline(append(out, "- "...), item), '\n')
		} else if out = append(appendString(out, item.Key), ':'); fitsLine(item) {
			out = append(appendInline(append(out, ' '), item), '\n')
		} else {
			out = appendBlock(append(out, '\n'), item, indent+"  ", indent+"  ")
		}
		lead = indent
	}
	return out
}

func fitsLine(n *tree.Node) bool {
	const width = 80
	size := 0
	for i := range n.Items {
		size += len(n.Items[i].Key) + len(n.Items[i].Text)
		if n.Items[i].Kind >= tree.List {
			return false
		}
	}
	return len(n.Items) <= maxInline && size <= width
}

func appendInline(out []byte, n *tree.Node) []byte {
	brackets := "[]"
	switch n.Kind {
	case tree.Null:
		return append(out, "null"...)
	case tree.Bool, tree.Number:
		return append(out, n.Text...)
	case tree.String:
		return appendString(out, n.Text)
	case tree.Map:
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i := range n.Items {
		if i > 0 {
			out = append(out, ", "...)
		}
		if n.Kind == tree.Map {
			out = append(appendString(out, n.Items[i].Key), ": "...)
		}
		out = appendInline(out, &n.Items[i])
	}
	return append(out, brackets[1])
}

var (
	measure  = regexp.MustCompile(`^(?:[\d.]+(?:[KMGTP]i?|[hmsk]|ms))+$`)
	reserved = []string{"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
)

// isPlain holds for a word, a size or a duration, which are text to every version of YAML.
func isPlain(text string) bool {
	letter := func(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
	if text == "" || !letter(rune(text[0])) {
		return measure.MatchString(text)
	}
	return !strings.ContainsFunc(text, func(r rune) bool { return !letter(r) && !strings.ContainsRune("0123456789_./-", r) }) &&
		!slices.ContainsFunc(reserved, func(word string) bool { return strings.EqualFold(word, text) })
}

func appendString(out []byte, text string) []byte {
	if isPlain(text) {
		return append(out, text...)
	}
	// Go's escapes are a subset of YAML's.
	return strconv.AppendQuote(out, text)
}
