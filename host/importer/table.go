package importer

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/tree"
	"github.com/berth-scheduler/berth/host/manifest"
)

// maxTitleLines is how far down the header may be.
const maxTitleLines = 100

var totals = regexp.MustCompile(`(?i)^(?:(?:grand |sub)?totals?|sum):?$`)

// columns names what an importer reads of a table. Other columns are ignored.
type columns struct {
	// A required name may end in *, for any column that begins so.
	required, optional []string
	// rename, if set, gives the name of the column under a heading. Then every column is read.
	rename func(heading string) string
	// wanted, if set, words what is required.
	wanted string
}

func (c columns) name(heading string) string {
	if c.rename != nil {
		return c.rename(heading)
	}
	return columnName(heading)
}

func (c columns) lacking(names []string) []string {
	return slices.DeleteFunc(slices.Clone(c.required), func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return slices.ContainsFunc(names, func(name string) bool { return name == pattern || open && strings.HasPrefix(name, prefix) })
	})
}

// row is the row of a table that is being read. It keeps the first mistake.
type row struct {
	pos      manifest.Position
	headings []string
	// units is the row under the header, if that gives the columns' units.
	units  []string
	places map[string]int
	cells  []string
	// commas separate the cells, so the file's decimal mark is not a comma.
	commas bool
	flaw   string
	// fatal is set if the flaw casts doubt on the other rows too.
	fatal bool
}

// readTable calls visit for each row of a CSV file as a spreadsheet may have saved
// it: with any usual separator, lines above the header, empty rows, and the
// columns in any order and letter case. It stops at the first row with a mistake.
func readTable(in Input, want columns, visit func(*row)) error {
	return scanTable(in, want, visit, (*row).err)
}

// scanTable is readTable, with settle to say after each row whether to stop.
func scanTable(in Input, want columns, visit func(*row), settle func(*row) error) error {
	text, err := in.text()
	if err != nil {
		return err
	}
	head, err := findHeader(in.Name, text, want)
	if err != nil {
		return err
	}
	reader := newReader(text[head.end:], head.separator)
	r := row{pos: manifest.Position{File: in.Name}, headings: head.headings, places: head.places, commas: head.separator == ','}
	for first := true; err == nil; {
		r.cells, err = reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return api.ErrInvalid.Errorf("%s:%d: %v", in.Name, head.line+syntax.StartLine, syntax.Err)
		}
		line, _ := reader.FieldPos(0)
		r.pos.Line, r.flaw = head.line+line, ""
		switch filled := trimCells(r.cells); {
		case len(filled) == 0, slices.EqualFunc(filled, head.names, func(cell, name string) bool { return want.name(cell) == name }):
			// An empty row, or the header again where two files were joined.
			continue
		case len(filled) > len(head.names):
			r.failf("the row has %d cells, and the header %d", len(filled), len(head.names))
		case first && isUnits(filled):
			if r.takeUnits(filled); !r.fatal {
				continue
			}
		case totals.MatchString(filled[0]):
			r.failf("%s looks like a row of totals", tree.Quote(filled[0]))
		default:
			visit(&r)
		}
		first, err = false, settle(&r)
	}
	return err
}

func isUnits(cells []string) bool {
	return !strings.ContainsAny(strings.Join(cells, ""), "0123456789") && slices.ContainsFunc(cells[1:], func(cell string) bool {
		unit := columnName(cell)
		return byteUnits[unit] != 0 || countUnits[unit] != 0 || timeUnits[unit] != 0
	})
}

// takeUnits refuses a unit that differs from the one that its heading ends in.
func (r *row) takeUnits(cells []string) {
	r.units = slices.Clone(cells)
	for i, cell := range cells {
		name, unit := columnName(r.headings[i]), columnName(cell)
		named := name[strings.LastIndex(name, "_")+1:]
		if differ(byteUnits, named, unit) || differ(countUnits, named, unit) || differ(timeUnits, named, unit) {
			r.stopf("the unit %s contradicts the heading %s", tree.Quote(cell), tree.Quote(r.headings[i]))
		}
	}
}

func differ[U ~int64](units map[string]U, a, b string) bool {
	return units[a] != 0 && units[b] != 0 && units[a] != units[b]
}

func newReader(text []byte, separator rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = separator, -1, true
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

// trimCells trims each cell in place, and returns the row without the empty cells at its end.
func trimCells(cells []string) []string {
	end := 0
	for i, cell := range cells {
		if cells[i] = strings.TrimSpace(cell); cells[i] != "" {
			end = i + 1
		}
	}
	return cells[:end]
}

func columnName(cell string) string {
	words := strings.FieldsFunc(cell, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.ToLower(strings.Join(words, "_"))
}

type header struct {
	separator rune
	// line is its number, and end the offset of the line after it.
	line, end int
	headings  []string
	names     []string
	places    map[string]int
	missing   []string
}

// findHeader finds the first line that names every required column.
func findHeader(file string, text []byte, want columns) (header, error) {
	best := header{missing: want.required}
	line, end := 0, 0
	for content := range bytes.Lines(text) {
		if line, end = line+1, end+len(content); line > maxTitleLines || len(best.missing) == 0 {
			break
		}
		for _, separator := range ",;\t|" {
			cells, _ := newReader(content, separator).Read()
			h := header{separator: separator, line: line, end: end, headings: trimCells(cells), places: map[string]int{}}
			for i, cell := range h.headings {
				h.names = append(h.names, want.name(cell))
				h.places[h.names[i]] = i
			}
			if h.missing = want.lacking(h.names); len(h.missing) < len(best.missing) {
				best = h
			}
		}
	}
	return best, best.check(file, want)
}

func (h header) check(file string, want columns) error {
	required := strings.Join(want.required, ", ")
	if want.wanted != "" && len(h.missing) > 0 {
		return api.ErrInvalid.Errorf("%s: found no CSV header with %s", file, want.wanted)
	}
	if h.line == 0 {
		return api.ErrInvalid.Errorf("%s: found no CSV header with the columns %s", file, required)
	}
	if len(h.missing) > 0 {
		return api.ErrInvalid.Errorf("%s:%d: the header lacks %s; it needs %s", file, h.line, strings.Join(h.missing, ", "), required)
	}
	for i, name := range h.names {
		read := want.rename != nil && name != "" || slices.Contains(want.required, name) || slices.Contains(want.optional, name)
		if read && i != h.places[name] {
			return api.ErrInvalid.Errorf("%s:%d: the column %s is there twice", file, h.line, name)
		}
	}
	return nil
}

func (r *row) failf(format string, args ...any) {
	if r.flaw == "" {
		r.flaw = fmt.Sprintf(format, args...)
	}
}

// stopf is failf for a mistake that no importer skips.
func (r *row) stopf(format string, args ...any) {
	if !r.fatal {
		r.flaw, r.fatal = fmt.Sprintf(format, args...), true
	}
}

func (r *row) err() error {
	if r.flaw == "" {
		return nil
	}
	return api.ErrInvalid.Errorf("%s: %s", r.pos, r.flaw)
}

// text returns a cell, or "" if the table or the row lacks it.
func (r *row) text(column string) string {
	if place, ok := r.places[column]; ok && place < len(r.cells) {
		return r.cells[place]
	}
	return ""
}
