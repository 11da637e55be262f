package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Table lines up rows of users' text.
type Table struct {
	// Indent begins each line.
	Indent   string
	headings []string
	rows     [][]string
	// widths are the columns' now, and flushed those at the last Flush.
	widths, flushed []int
}

// NewTable returns a table with a row of headings, if any are given.
func NewTable(headings ...string) *Table {
	t := &Table{headings: headings}
	if len(headings) > 0 {
		t.Strings(headings)
	}
	return t
}

// Row adds a row. Each cell is printed as by fmt.Sprint, and an empty one as -.
func (t *Table) Row(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = fmt.Sprint(cell)
	}
	t.Strings(row)
}

// Strings is Row for cells that are text already. It keeps the slice.
func (t *Table) Strings(row []string) {
	for i, cell := range row {
		row[i] = cmp.Or(Clean(cell), "-")
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], width(row[i]))
	}
	t.rows = append(t.rows, row)
}

// Flush writes the rows added since the last call. If they need wider columns, the headings come again.
func (t *Table) Flush(w io.Writer) error {
	const gap = 2
	if t.flushed != nil && t.headings != nil && !slices.Equal(t.flushed, t.widths) {
		t.rows = slices.Insert(t.rows, 0, t.headings)
	}
	t.flushed = slices.Clone(t.widths)
	var out bytes.Buffer
	for _, row := range t.rows {
		out.WriteString(t.Indent)
		for i, cell := range row {
			if out.WriteString(cell); i < len(row)-1 {
				out.WriteString(strings.Repeat(" ", t.widths[i]-width(cell)+gap))
			}
		}
		out.WriteByte('\n')
	}
	t.rows = t.rows[:0]
	_, err := out.WriteTo(w)
	return err
}

func width(cell string) int {
	if utf8.RuneCountInString(cell) == len(cell) {
		return len(cell)
	}
	return uniseg.StringWidth(cell)
}

// Clean escapes whatever in a user's text could move the cursor or break the line.
func Clean(text string) string { return escape(text, "") }

func escape(text, allowed string) string {
	unsafe := func(r rune) bool { return !unicode.IsGraphic(r) && !strings.ContainsRune(allowed, r) }
	if text = strings.ToValidUTF8(text, "\uFFFD"); !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if unsafe(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
