// Package importer turns other systems' traces into manifests.
package importer

import (
	"io"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/manifest"
)

// Input is a file to import. Errors call it by its Name.
type Input struct {
	Name   string
	Reader io.Reader
}

// Trace is the outcome of an import.
type Trace struct {
	// Entries are the hosts, then the jobs in order of arrival.
	Entries []manifest.Entry
	// Notes tell the user what the import had to decide.
	Notes []string
}

// lines maps the names of one kind of object to the lines that gave them.
type lines map[string]int

// entry checks the object that a row describes, and that its name is new.
func (r *row) entry(object api.Object, seen lines) manifest.Entry {
	ref := object.Ref()
	if _, err := api.Normalize(object); err != nil {
		r.failf("%v", err)
	}
	if line, twice := seen[ref.Name]; twice {
		r.failf("%s is on line %d too", ref.Describe(), line)
	}
	seen[ref.Name] = r.pos.Line
	return manifest.Entry{Object: object, Pos: r.pos}
}
