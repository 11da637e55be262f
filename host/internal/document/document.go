package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/berth-scheduler/berth/host/internal/tree"
)

// jsonStart tells JSON from YAML in flow style by the quotes round the first key.
var jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)

// Each calls visit with each document of a YAML or JSON text, or with each element
// of a document that is a list, until visit returns false. Its error is a tree.Problem.
func Each(text []byte, visit func(*tree.Node) bool) error {
	if !jsonStart.Match(text) {
		return eachYAML(text, elements(visit))
	}
	visited := 0
	jsonErr := tree.NewJSONReader(text).Each(func(n *tree.Node) bool {
		visited++
		return visit(n)
	})
	if jsonErr == nil {
		return nil
	}
	// YAML may begin just like JSON, and go on with comments or further documents.
	yamlErr := eachYAML(text, elements(func(n *tree.Node) bool {
		visited--
		return visited >= 0 || visit(n)
	}))
	if yamlErr != nil && !bytes.Contains(text, []byte("\n---")) {
		return jsonErr
	}
	return yamlErr
}

func elements(visit func(*tree.Node) bool) func(*tree.Node) bool {
	return func(n *tree.Node) bool {
		if n.Kind != tree.List {
			return visit(n)
		}
		for i := range n.Items {
			if !visit(&n.Items[i]) {
				return false
			}
		}
		return true
	}
}

// JSON turns one YAML or JSON document into compact JSON with its keys in
// order. A file with no document gives nil.
func JSON(name string, data []byte) (json.RawMessage, error) {
	text, err := Text(name, data)
	if err != nil {
		return nil, err
	}
	node, err := one(text)
	var out []byte
	if node != nil {
		out, err = node.JSON()
	}
	if err != nil {
		return nil, Locate(name, err)
	}
	return out, nil
}

func one(text []byte) (*tree.Node, error) {
	node, jsonErr := tree.ParseJSON(text)
	if jsonErr == nil {
		return &node, nil
	}
	var nodes []*tree.Node
	err := eachYAML(text, func(n *tree.Node) bool {
		nodes = append(nodes, n)
		return len(nodes) < 2
	})
	switch {
	case err != nil && jsonStart.Match(text):
		return nil, jsonErr
	case err != nil, len(nodes) == 0:
		return nil, err
	case len(nodes) > 1:
		return nil, tree.Problem{Line: int(nodes[1].Line), Message: "a second document begins here; the file must hold one"}
	}
	return nodes[0], nil
}

// Locate puts the file, and the line of a tree.Problem, before an error.
func Locate(name string, err error) error {
	if problem, ok := errors.AsType[tree.Problem](err); ok && problem.Line > 0 {
		return fmt.Errorf("%s:%d: %w", name, problem.Line, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}
