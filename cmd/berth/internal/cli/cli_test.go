package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAdminTokenGoesOnlyToLoopback(t *testing.T) {
	data := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(data, adminTokenFile), []byte("secret\n"), 0o600))
	for server, local := range map[string]bool{
		"http://127.0.0.1:1": true, "LOCALHOST:1": true, "https://[::1]:1": true,
		"https://berth.invalid": false, "https://127.0.0.1.invalid": false, "https://localhost@berth.invalid": false, "berth.invalid/127.0.0.1": false,
	} {
		token, err := Server{URL: server, Data: data}.Token()
		if local {
			assert.NoError(t, err, server)
			assert.Equal(t, "secret", token, server)
		} else {
			assert.ErrorContains(t, err, "only to loopback", server)
			assert.Empty(t, token, server)
		}
	}
}

func TestTable(t *testing.T) {
	var out strings.Builder
	table := NewTable("NAME", "NOTE")
	table.Row("训练", "a\nb\x1b[0m\u202e")
	table.Row(7, "")
	require.NoError(t, table.Flush(&out))
	table.Row("fits", "x")
	require.NoError(t, table.Flush(&out))
	table.Row("longer", "y")
	require.NoError(t, table.Flush(&out))
	assert.Equal(t, `NAME  NOTE
训练  a\nb\x1b[0m\u202e
7     -
fits  x
NAME    NOTE
longer  y
`, out.String())
}

func TestRanges(t *testing.T) {
	assert.Equal(t, "0-2,5,7-8", Ranges([]int{8, 0, 1, 2, 5, 7}))
}
