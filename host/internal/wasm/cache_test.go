package wasm

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBadModulesAreRefused(t *testing.T) {
	section := func(id byte, content ...byte) []byte {
		return handmade{Sections: map[byte][]byte{id: content}}.Bytes()
	}
	ask := func(code ...byte) []byte { return handmade{Ask: code}.Bytes() }
	huge := []byte{0xff, 0xff, 0xff, 0xff, 0x0f}
	cache := NewCache(t.TempDir(), 1)
	defer cache.Close()
	for _, c := range []struct {
		want   string
		module []byte
	}{
		{`does not begin with "\0asm"`, nil},
		{"must be a core module", []byte("\x00asm\x0d\x00\x01\x00")},
		{"does not export its memory", []byte(header)},
		{"cut short", handmade{}.Bytes()[:100]},
		{"the limit is 64 MiB", make([]byte, maxModuleSize+1)},
		{"does not export berth_call(i32) -> i64", section(sectionExport, 1, 6, 'm', 'e', 'm', 'o', 'r', 'y', 2, 0)},
		{`it imports "env.open"`, handmade{Import: [2]string{"env", "open"}}.Bytes()},
		{"out of order", append(handmade{}.Bytes(), sectionType, 1, 0)},

		// Reaching for the meter.
		{`it imports "berth:meter.refill"`, handmade{Import: [2]string{meterModule, meterFunction}}.Bytes()},
		{"invalid index for global.get", ask(opGlobalGet, 0, opDrop)},
		{"invalid global index", ask(opI64Const, 0, opGlobalSet, 0)},
		{"a number is out of range", ask(opCall, 0xff, 0xff, 0xff, 0xff, 0x1f)},
		{"invalid function index", ask(append([]byte{opCall}, huge...)...)},

		// What the meter would not understand.
		{"instruction 0x12 is not", ask(0x12, helper)},
		{"instruction 0xfe is not", ask(0xfe, 3, 0)},
		{"instruction 0xfc 18 is not", ask(opMisc, 18)},
		{"number is padded", ask(opMisc, 0x8b, 0, 0)},
		{"shared and 64-bit", section(sectionMemory, 1, 3, 1, 1)},

		// Sizes that would have wazero allocate without bound.
		{"cut short", section(sectionType, huge...)},
		{"cut short", section(sectionData, append([]byte{1, 1}, huge...)...)},
		{"cut short", section(sectionElement, append([]byte{1, 1, 0}, huge...)...)},
		{"entries in all", section(sectionTable, append([]byte{1, typeFuncRef, 0}, huge...)...)},
		{"locals in a function", section(sectionCode, append(append([]byte{1, 8, 1}, huge...), typeI32, opEnd)...)},
	} {
		_, err := cache.Get(t.Context(), c.module, "")
		assert.ErrorContains(t, err, c.want)
	}
	assert.Empty(t, cache.modules)
}

func TestModulesAreSharedAndEvicted(t *testing.T) {
	cache := NewCache("", 1)
	get := func(variant byte) *Module {
		module, err := cache.Get(t.Context(), handmade{Data: []byte{variant}}.Bytes(), "")
		require.NoError(t, err)
		return module
	}
	held := get(0)
	for variant := range byte(10) {
		get(variant).Release()
	}
	assert.Len(t, cache.modules, 1+keepIdle)
	assert.Same(t, held, get(0))
	held.Release()
	cache.Close()
	in, err := held.Start(Limits{Memory: 1 << 20, Startup: time.Minute}, io.Discard)
	require.NoError(t, err, "a module in use outlives its cache")
	in.Close()
	held.Release()
	assert.Empty(t, cache.modules)
}

func TestDiskCache(t *testing.T) {
	dir := t.TempDir()
	use := func(dir string, variant byte) {
		cache := NewCache(dir, 1)
		defer cache.Close()
		module, err := cache.Get(t.Context(), handmade{Data: []byte{variant}}.Bytes(), "")
		require.NoError(t, err)
		defer module.Release()
		in, err := module.Start(Limits{Memory: 1 << 20, Startup: time.Minute}, io.Discard)
		require.NoError(t, err)
		defer in.Close()
		reply, err := in.Call(question, time.Minute)
		require.NoError(t, err)
		require.Equal(t, []int64{0, 0}, reply)
	}
	files := func() []string {
		found, err := fs.Glob(os.DirFS(dir), entryPrefix+"*/*/*")
		require.NoError(t, err)
		return found
	}
	use(dir, 0)
	require.Len(t, files(), 1)
	path := filepath.Join(dir, files()[0])
	written, err := os.Stat(path)
	require.NoError(t, err)
	use(dir, 0)
	reused, err := os.Stat(path)
	require.NoError(t, err)
	assert.True(t, os.SameFile(written, reused), "it is not compiled again")

	require.NoError(t, os.WriteFile(path, bytes.Repeat([]byte("junk"), 100), 0o600))
	use(dir, 0)
	use(dir, 0)
	first := files()
	require.Len(t, first, 1, "a damaged entry is replaced")
	use(filepath.Join(path, "not a folder"), 0)

	entry := filepath.Dir(filepath.Dir(path))
	use(dir, 1)
	require.NoError(t, os.Chtimes(entry, time.Time{}, time.Now().Add(-time.Hour)))
	pruneDisk(dir, diskUsage(entry)*3/2)
	assert.Len(t, files(), 1)
	assert.NotEqual(t, first, files(), "the entry used longest ago goes")
	pruneDisk(dir, 1)
	assert.Len(t, files(), 1, "the newest stays even if it is too large")
}

// FuzzRewrite checks that no input crashes the rewriter or wazero, that the meter
// keeps a valid module valid, and that whatever then runs comes to an end.
func FuzzRewrite(f *testing.F) {
	f.Add(handmade{}.Bytes())
	f.Add(handmade{Import: [2]string{berthModule, logImport}, Ask: forever(i32(0), i32(0), i32(9), []byte{opCall, 0})}.Bytes())
	f.Add(handmade{Start: code(i32(0), i32(0), i32(9), []byte{opMisc, 11, 0, opRefFunc, helper, opDrop})}.Bytes())
	f.Add(handmade{Ask: code([]byte{opVector, 0x0c}, make([]byte, 16), []byte{opVector, 0x15, 3, opDrop})}.Bytes())
	f.Fuzz(func(t *testing.T, module []byte) {
		metered, original, err := rewrite(module)
		if err != nil || validate(t.Context(), original) != nil {
			return
		}
		require.NoError(t, validate(t.Context(), metered))
		compiled, err := compile(module, "", 1)
		require.NoError(t, err)
		defer compiled.close()
		if in, err := (&Module{native: compiled}).Start(Limits{Memory: 1 << 20, Startup: time.Millisecond, CountSteps: true}, io.Discard); err == nil {
			_, _ = in.Call(question, time.Millisecond)
			in.Close()
		}
	})
}
