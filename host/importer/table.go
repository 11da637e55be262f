package importer

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/document"
	"github.com/berth-scheduler/berth/host/internal/tree"
	"github.com/berth-scheduler/berth/host/manifest"
)

// maxTitleLines is how far down the header may be.
const maxTitleLines = 100

var totals = regexp.MustCompile(`(?i)^(?:(?:grand |sub)?totals?|sum):?$`)

// columns names what an importer reads of a table. Other columns are ignored.
type columns struct{ required, optional []string }

// row is the row of a table that is being read. It keeps the first mistake.
type row struct {
	pos    manifest.Position
	places map[string]int
	cells  []string
	// commas separate the cells, so the file's decimal mark is not a comma.
	commas bool
	err    error
}

// readTable calls visit for each row of a CSV file as a spreadsheet may have saved
// it: with any usual separator, lines above the header, empty rows, and the
// columns in any order and letter case.
func readTable(in Input, want columns, visit func(*row)) error {
	text, err := document.ReadText(in.Name, in.Reader)
	if err != nil {
		return api.ErrInvalid.Errorf("%v", err)
	}
	text = []byte(document.UnixLines(string(text)))
	head, err := findHeader(in.Name, text, want)
	if err != nil {
		return err
	}
	reader := newReader(text[head.end:], head.separator)
	r := row{pos: manifest.Position{File: in.Name}, places: head.places, commas: head.separator == ','}
	for r.err == nil {
		r.cells, err = reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return api.ErrInvalid.Errorf("%s:%d: %v", in.Name, head.line+syntax.StartLine, syntax.Err)
		}
		line, _ := reader.FieldPos(0)
		r.pos.Line = head.line + line
		switch filled := trimCells(r.cells); {
		case len(filled) == 0, slices.EqualFunc(filled, head.names, func(cell, name string) bool { return columnName(cell) == name }):
			// An empty row, or the header again where two files were joined.
		case len(filled) > len(head.names):
			r.failf("the row has %d cells, and the header %d", len(filled), len(head.names))
		case totals.MatchString(filled[0]):
			r.failf("%s looks like a row of totals; remove it", tree.Quote(filled[0]))
		default:
			visit(&r)
		}
	}
	return r.err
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
			h := header{separator: separator, line: line, end: end, places: map[string]int{}}
			for i, cell := range trimCells(cells) {
				h.names = append(h.names, columnName(cell))
				h.places[h.names[i]] = i
			}
			h.missing = slices.DeleteFunc(slices.Clone(want.required), func(name string) bool { return slices.Contains(h.names, name) })
			if len(h.missing) < len(best.missing) {
				best = h
			}
		}
	}
	return best, best.check(file, want)
}

func (h header) check(file string, want columns) error {
	required := strings.Join(want.required, ", ")
	if h.line == 0 {
		return api.ErrInvalid.Errorf("%s: found no CSV header with the columns %s", file, required)
	}
	if len(h.missing) > 0 {
		return api.ErrInvalid.Errorf("%s:%d: the header lacks %s; it needs %s", file, h.line, strings.Join(h.missing, ", "), required)
	}
	for _, name := range slices.Concat(want.required, want.optional) {
		if first := slices.Index(h.names, name); first >= 0 && first != h.places[name] {
			return api.ErrInvalid.Errorf("%s:%d: the column %s is there twice", file, h.line, name)
		}
	}
	return nil
}

func (r *row) failf(format string, args ...any) {
	if r.err == nil {
		r.err = api.ErrInvalid.Errorf("%s: %s", r.pos, fmt.Sprintf(format, args...))
	}
}

// text returns a cell, or "" if the table or the row lacks it.
func (r *row) text(column string) string {
	if place, ok := r.places[column]; ok && place < len(r.cells) {
		return r.cells[place]
	}
	return ""
}

var (
	// grouped has thousands separators that cannot be a decimal mark.
	grouped = regexp.MustCompile(`^[1-9]\d{0,2}(?:(?:[\p{Zs}'’_]\d{3})+|(?:,\d{3}){2,}|(?:\.\d{3}){2,})$`)
	// ambiguous is a thousand times more in some countries than in others.
	ambiguous = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	zeroCents = regexp.MustCompile(`[.,]0{1,2}$`)
	nonDigits = regexp.MustCompile(`\D`)
)

// whole reads a whole number from 0 to most.
func (r *row) whole(column string, most int64) int64 {
	text := r.text(column)
	if r.commas && strings.Contains(text, ",") && ambiguous.MatchString(text) {
		text = strings.Replace(text, ",", "", 1)
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		plain := zeroCents.ReplaceAllString(text, "")
		if grouped.MatchString(plain) || plain != text && ambiguous.MatchString(plain) {
			plain = nonDigits.ReplaceAllString(plain, "")
		}
		number, err = strconv.ParseFloat(plain, 64)
	}
	switch {
	case text == "":
		r.failf("%s is empty", column)
	case strings.ContainsAny(text, ".,") && ambiguous.MatchString(text):
		r.failf("%s: %s is ambiguous; save numbers without thousands separators", column, tree.Quote(text))
	case err != nil || number != math.Trunc(number):
		r.failf("%s: expected a whole number, found %s", column, tree.Quote(text))
	case number < 0 || number > float64(most):
		r.failf("%s: %s is out of range: it must be from 0 to %d", column, text, most)
	default:
		return int64(number)
	}
	return 0
}
