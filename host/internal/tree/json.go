package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// JSONReader reads the JSON values of a text one after another.
type JSONReader struct {
	data    []byte
	text    string
	source  bytes.Buffer
	decoder jsontext.Decoder
	// line is the line of the byte at offset counted.
	counted, line int
	// open holds the members of the lists and maps that are being read.
	open []Node
	// values counts those within the outermost value that is being read.
	values int
}

// NewJSONReader returns a reader of data.
func NewJSONReader(data []byte) *JSONReader {
	r := new(JSONReader)
	r.reset(data)
	return r
}

func (r *JSONReader) reset(data []byte) {
	r.data, r.text, r.counted, r.line, r.open = data, string(data), 0, 1, r.open[:0]
	r.source = *bytes.NewBuffer(data)
	// Binding finds repeated keys, and can name the field.
	r.decoder.Reset(&r.source, jsontext.AllowDuplicateNames(true))
}

var readers = sync.Pool{New: func() any { return new(JSONReader) }}

// ParseJSON reads exactly one value. Its error is a Problem.
func ParseJSON(data []byte) (Node, error) {
	r := readers.Get().(*JSONReader)
	defer func() {
		r.reset(nil)
		readers.Put(r)
	}()
	r.reset(data)
	node, err := r.value(0)
	if err != nil {
		return Node{}, r.problem(err)
	}
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return Node{}, r.problem(errors.New("more text follows the value"))
	}
	return node, nil
}

// Each calls visit with each value, and with each element of a value that is
// an array, until visit returns false. Its error is a Problem.
func (r *JSONReader) Each(visit func(*Node) bool) error {
	for {
		var err error
		switch next := r.decoder.PeekKind(); {
		case next == '[' && r.decoder.StackDepth() == 0, next == ']':
			_, err = r.decoder.ReadToken()
		default:
			var node Node
			if node, err = r.value(0); err == nil && !visit(&node) {
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return r.problem(err)
		}
	}
}

func (r *JSONReader) problem(err error) error {
	offset := int(r.decoder.InputOffset())
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = int(syntax.ByteOffset), syntax.Err
	}
	line := 1 + bytes.Count(r.data[:min(offset, len(r.data))], []byte{'\n'})
	return Problem{Line: line, Message: fmt.Sprintf("invalid JSON: %v", err)}
}

func (r *JSONReader) currentLine() int32 {
	offset := int(r.decoder.InputOffset())
	r.line += bytes.Count(r.data[r.counted:offset], []byte{'\n'})
	r.counted = offset
	return int32(r.line)
}

func (r *JSONReader) value(depth int) (Node, error) {
	if next := r.decoder.PeekKind(); next == '{' {
		return r.collection(Map, '}', depth)
	} else if next == '[' {
		return r.collection(List, ']', depth)
	}
	raw, err := r.decoder.ReadValue()
	if err != nil {
		return Node{}, err
	}
	end := int(r.decoder.InputOffset())
	node := Node{Kind: Number, Text: r.text[end-len(raw) : end], Line: r.currentLine()}
	switch raw[0] {
	case 'n':
		node.Kind, node.Text = Null, ""
	case 't', 'f':
		node.Kind = Bool
	case '"':
		node.Kind, node.Text = String, node.Text[1:len(raw)-1]
		if bytes.IndexByte(raw, '\\') >= 0 {
			raw, err = jsontext.AppendUnquote(nil, raw)
			node.Text = string(raw)
		}
	}
	return node, err
}

func (r *JSONReader) collection(kind Kind, closer jsontext.Kind, depth int) (Node, error) {
	if depth >= MaxDepth {
		return Node{}, ErrTooDeep
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return Node{}, err
	}
	if depth == 0 {
		r.values = 0
	}
	node, start := Node{Kind: kind, Line: r.currentLine()}, len(r.open)
	for r.decoder.PeekKind() != closer {
		if r.values++; r.values > maxValues {
			return Node{}, errTooMany
		}
		item, err := r.value(depth + 1)
		if err == nil && kind == Map {
			key := item
			item, err = r.value(depth + 1)
			item.Key, item.Line = key.Text, key.Line
		}
		if err != nil {
			return Node{}, err
		}
		r.open = append(r.open, item)
	}
	node.Items = slices.Clone(r.open[start:])
	clear(r.open[start:])
	r.open = r.open[:start]
	_, err := r.decoder.ReadToken()
	return node, err
}
