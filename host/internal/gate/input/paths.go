// Package input turns Go values into policy input and describes it in JSON
// Schema. Both follow the json tags, so a new field needs no work here.
package input

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Paths is the part of a document that a policy reads. Nil reads nothing, and
// the zero value only whether the document is there.
type Paths struct {
	whole  bool
	fields []pathField // by name
}

type pathField struct {
	name  string
	key   *ast.Term
	below *Paths
}

// All reads everything.
var All = &Paths{whole: true}

// Touch adds whether path exists, and returns what is read below it.
func (p *Paths) Touch(path []string) *Paths {
	for _, name := range path {
		i, found := p.find(name)
		if !found {
			p.fields = slices.Insert(p.fields, i, pathField{name, ast.StringTerm(name), &Paths{}})
		}
		p = p.fields[i].below
	}
	return p
}

// Add adds everything at and below path.
func (p *Paths) Add(path []string) { p.Touch(path).whole = true }

// Field returns what is read of one field.
func (p *Paths) Field(name string) *Paths {
	if p.whole {
		return All
	}
	if i, found := p.find(name); found {
		return p.fields[i].below
	}
	return nil
}

// most bounds how many of an object's n fields are read.
func (p *Paths) most(n int) int {
	if p.whole {
		return n
	}
	return min(n, len(p.fields))
}

func (p *Paths) find(name string) (int, bool) {
	return slices.BinarySearchFunc(p.fields, name, func(f pathField, name string) int {
		return strings.Compare(f.name, name)
	})
}
