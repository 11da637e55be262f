// Package casetest runs the behaviour cases: those in the folder that
// BERTH_CASES names, or else those in testdata/cases at the repository's root.
package casetest

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// Run makes a subtest of each case of a file. A case is decoded into a C by its
// yaml tags, without name and source, and fails if C lacks one of its keys.
func Run[C any](t *testing.T, file string, run func(*testing.T, C)) {
	t.Helper()
	var content struct {
		Cases []map[string]any `yaml:"cases"`
	}
	require.NoError(t, decode(read(t, file), &content), file)
	require.NotEmpty(t, content.Cases, "%s has no cases", file)
	for _, fields := range content.Cases {
		name, _ := fields["name"].(string)
		delete(fields, "name")
		delete(fields, "source")
		t.Run(name, func(t *testing.T) {
			text, err := yaml.Marshal(fields)
			require.NoError(t, err)
			var c C
			require.NoError(t, decode(text, &c))
			run(t, c)
		})
	}
}

func decode(text []byte, target any) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	return decoder.Decode(target)
}

// read takes a relative BERTH_CASES from the repository's root, since each package's tests run in its own folder.
func read(t *testing.T, file string) []byte {
	t.Helper()
	dir, named := os.LookupEnv("BERTH_CASES")
	if named = named && dir != ""; !named {
		dir = filepath.Join("testdata", "cases")
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(root(t), dir)
	}
	require.DirExists(t, dir)
	text, err := os.ReadFile(filepath.Join(dir, file))
	if named && errors.Is(err, fs.ErrNotExist) {
		t.Skipf("%s has no %s", dir, file)
	}
	require.NoError(t, err)
	return text
}

func root(t *testing.T) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		require.NotEqual(t, dir, filepath.Dir(dir), "the test is not inside a Go module")
		dir = filepath.Dir(dir)
	}
}
