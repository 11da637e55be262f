package tree

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON writes the value compactly, with keys in order. Its error is a Problem.
func (n *Node) JSON() ([]byte, error) { return n.appendJSON(nil, true) }

// JSONAsWritten is JSON with the keys left in their order.
func (n *Node) JSONAsWritten() ([]byte, error) { return n.appendJSON(nil, false) }

func (n *Node) appendJSON(out []byte, sorted bool) ([]byte, error) {
	switch n.Kind {
	case Null:
		return append(out, "null"...), nil
	case Bool:
		return append(out, strings.ToLower(n.Text)...), nil
	case Number:
		return n.appendNumber(out)
	case String:
		return n.appendString(out, n.Text)
	default:
		return n.appendItems(out, sorted)
	}
}

func (n *Node) appendString(out []byte, text string) ([]byte, error) {
	out, err := jsontext.AppendQuote(out, text)
	if err != nil {
		return nil, Problem{Line: int(n.Line), Message: Quote(text) + " is not valid UTF-8"}
	}
	return out, nil
}

// appendNumber respells the numbers that YAML has and JSON lacks, such as .5 and 0x1F.
func (n *Node) appendNumber(out []byte) ([]byte, error) {
	if jsontext.Value(n.Text).IsValid() {
		return append(out, n.Text...), nil
	}
	text := strings.ReplaceAll(n.Text, "_", "")
	for _, base := range []int{10, 0} {
		if whole, err := strconv.ParseInt(text, base, 64); err == nil {
			return strconv.AppendInt(out, whole, 10), nil
		}
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, Problem{Line: int(n.Line), Message: Quote(n.Text) + " is not a number that JSON can hold"}
	}
	return strconv.AppendFloat(out, number, 'g', -1, 64), nil
}

func (n *Node) appendItems(out []byte, sorted bool) (_ []byte, err error) {
	brackets, items := "[]", n.Items
	if n.Kind == Map {
		brackets = "{}"
	}
	if n.Kind == Map && sorted {
		items = slices.Clone(items)
		slices.SortStableFunc(items, func(a, b Node) int { return strings.Compare(a.Key, b.Key) })
	}
	out = append(out, brackets[0])
	for i := range items {
		item := &items[i]
		if i > 0 {
			out = append(out, ',')
		}
		if n.Kind == Map {
			if i > 0 && item.Key == items[i-1].Key {
				return nil, Problem{Line: int(item.Line), Message: repeated(item.Key)}
			}
			if out, err = item.appendString(out, item.Key); err != nil {
				return nil, err
			}
			out = append(out, ':')
		}
		if out, err = item.appendJSON(out, sorted); err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}

func repeated(key string) string { return fmt.Sprintf("%s is given twice", Quote(key)) }
