package tasklog

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestALogIsTheBoundedEndOfWhatWasWritten(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "") //nolint:usetesting // one for each of rapid's cases
		require.NoError(t, err)
		limit := 4 * rapid.Int64Range(2, 16).Draw(t, "segment")
		w, written := NewWriter(dir, limit), ""
		for _, piece := range rapid.SliceOfN(rapid.StringMatching(`[ab\n]{0,40}`), 0, 6).Draw(t, "pieces") {
			_, _ = w.Write([]byte(piece))
			written += piece
		}
		first, end, err := Extent(dir)
		require.NoError(t, err)
		require.EqualValues(t, len(written), end)
		require.LessOrEqual(t, end-first, limit)
		require.GreaterOrEqual(t, end-first, min(end, limit*3/4))

		offset, most := rapid.Int64Range(0, end).Draw(t, "offset"), rapid.Int64Range(1, 100).Draw(t, "most")
		data, start, err := Read(dir, offset, int(most))
		require.NoError(t, err)
		require.Equal(t, max(offset, first), start)
		require.Equal(t, written[start:min(start+most, end)], string(data))

		count := rapid.IntRange(0, 8).Draw(t, "lines")
		offset, err = Tail(dir, count)
		require.NoError(t, err)
		var lines []string
		for line := range strings.Lines(written[first:]) {
			lines = append(lines, line)
		}
		require.Equal(t, strings.Join(lines[max(len(lines)-count, 0):], ""), written[max(offset, first):])
	})
}

func TestTailReachesAcrossBlocks(t *testing.T) {
	dir := t.TempDir()
	_, _ = NewWriter(dir, 1<<20).Write(bytes.Repeat([]byte("123456789\n"), 50_000))
	offset, err := Tail(dir, 30_000)
	require.NoError(t, err)
	require.EqualValues(t, 200_000, offset)
}
