package document

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/berth-scheduler/berth/host/internal/tree"
)

const (
	// pieceBytes is how much YAML one goroutine parses at a time.
	pieceBytes = 128 << 10
	// The parser holds a whole document in memory, at up to a hundred times its size.
	maxDocumentBytes      = 32 << 20
	maxDocumentSeparators = 4_000_000
)

// piece is a run of whole YAML documents, and then what they hold.
type piece struct {
	text        []byte
	linesBefore int
	nodes       []tree.Node
	err         error
}

// eachYAML calls visit with each document that is not empty. It parses on all cores.
func eachYAML(text []byte, visit func(*tree.Node) bool) error {
	pieces, err := split(text)
	if err != nil {
		return err
	}
	for wave := range slices.Chunk(pieces, runtime.GOMAXPROCS(0)) {
		var parsing sync.WaitGroup
		for i := range wave {
			parsing.Go(wave[i].parse)
		}
		parsing.Wait()
		for _, p := range wave {
			for i := range p.nodes {
				if !visit(&p.nodes[i]) {
					return nil
				}
			}
			if p.err != nil {
				return p.err
			}
		}
		clear(wave)
	}
	return nil
}

// split cuts a text between documents, unless an anchor or a directive might reach across the cut.
func split(text []byte) (pieces []piece, err error) {
	independent := !bytes.ContainsAny(text, "&%")
	start, startLine, lines := 0, 0, 0
	for at := 0; at < len(text); {
		document := text[at : at+documentLength(text[at:])]
		if tooLarge(document) {
			return nil, tree.Problem{Line: lines + 1, Message: fmt.Sprintf(
				"a YAML document may have %d MiB and about %d values: put --- between objects, or use JSON", maxDocumentBytes>>20, maxDocumentSeparators)}
		}
		at, lines = at+len(document), lines+bytes.Count(document, []byte{'\n'})
		if at == len(text) || independent && at-start >= pieceBytes {
			pieces = append(pieces, piece{text: text[start:at], linesBefore: startLine})
			start, startLine = at, lines
		}
	}
	return pieces, nil
}

// documentLength finds the next line that begins with ---, which YAML allows only between documents.
func documentLength(text []byte) int {
	const marker = "\n---"
	for at := 0; ; {
		i := bytes.Index(text[at:], []byte(marker))
		if i < 0 {
			return len(text)
		}
		if at += i + len(marker); at == len(text) || text[at] <= ' ' {
			return at - len("---")
		}
	}
}

func tooLarge(document []byte) bool {
	if len(document) <= maxDocumentSeparators {
		return false
	}
	separators := 0
	for _, separator := range []string{",", ":", "- ", "-\n", "?", "[", "{"} {
		separators += bytes.Count(document, []byte(separator))
	}
	return len(document) > maxDocumentBytes || separators > maxDocumentSeparators
}
