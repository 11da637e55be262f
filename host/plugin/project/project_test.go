package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/sdk"
)

func TestNames(t *testing.T) {
	for folder, want := range map[string]string{
		"mine": "mine", "My Scorer (v2)": "my-scorer-v2", "2fast_": "fast", `a"b$1`: "a-b-1", "日本": "strategy", "/": "strategy",
		"pack": "my-pack", "berth-sdk": "my-berth-sdk", strings.Repeat("x", 200): strings.Repeat("x", 42),
	} {
		assert.Equal(t, want, nameFor(folder), folder)
	}
}

func TestNewOverwritesNothing(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "strategy.go"), []byte("precious"), 0o644))
	_, err := New(dir, Options{Role: sdk.RoleScorer})
	assert.ErrorContains(t, err, "strategy.go exists already")
	entries, _ := os.ReadDir(dir)
	assert.Len(t, entries, 1)
}

func TestNewRefusesWhatItCannotStartFrom(t *testing.T) {
	for problem, options := range map[string]Options{
		"choose among newest-first, least-lost-work": {sdk.RoleKillOrder, Go, "pack"},
		"only a Go project":                          {sdk.RoleScorer, Rust, "pack"},
		`unknown language "zig"`:                     {sdk.RoleScorer, "zig", ""},
		`unknown role "boss"`:                        {"boss", Go, ""},
	} {
		dir := filepath.Join(t.TempDir(), "mine")
		_, err := New(dir, options)
		assert.ErrorContains(t, err, problem)
		assert.NoDirExists(t, dir)
	}
}

func TestAMissingCompilerIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for language, advice := range map[Language]string{Go: "install Go", Rust: "rustup target add wasm32-unknown-unknown", AssemblyScript: "run `npm install` in"} {
		dir := t.TempDir()
		_, err := New(dir, Options{Role: sdk.RoleScorer, Language: language})
		require.NoError(t, err)
		assert.ErrorContains(t, Build(t.Context(), dir, filepath.Join(dir, "out.wasm"), BuildOptions{}), advice)
	}
}

func TestAFailedBuildKeepsTheOldModule(t *testing.T) {
	offline(t)
	dir, made := start(t, Options{Role: sdk.RoleScorer, Language: Go})
	require.NoError(t, os.WriteFile(filepath.Join(dir, made.Edit), []byte("package strategy\nvar Definition = oops"), 0o644))
	out := filepath.Join(t.TempDir(), "mine.wasm")
	require.NoError(t, os.WriteFile(out, []byte("old"), 0o644))
	var messages strings.Builder
	assert.ErrorContains(t, Build(t.Context(), dir, out, BuildOptions{Messages: &messages}), "did not build")
	assert.Contains(t, messages.String(), "strategy.go:2:18: undefined: oops")
	left, _ := os.ReadDir(filepath.Dir(out))
	assert.Len(t, left, 1)
	module, _ := os.ReadFile(out)
	assert.Equal(t, "old", string(module))
}
