package watch

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// folder is a test's watched folder, at rules under a root of its own.
type folder struct {
	*testing.T
	root string
	seen chan string
}

func (f *folder) path(name string) string { return filepath.Join(f.root, name) }

func (f *folder) write(name, text string) {
	require.NoError(f, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	require.NoError(f, os.WriteFile(f.path(name), []byte(text), 0o644))
}

func (f *folder) rename(from, to string) { require.NoError(f, os.Rename(f.path(from), f.path(to))) }

// link replaces a link in one step.
func (f *folder) link(target, name string) {
	require.NoError(f, os.Symlink(target, f.path(name+".new")))
	f.rename(name+".new", name)
}

// watch reports what one file holds each time that the folder settles.
func (f *folder) watch(file string) {
	require.NoError(f, Folder(f.Context(), f.path("rules"), func() {
		text, _ := os.ReadFile(f.path(file))
		f.seen <- string(text)
	}))
}

func (f *folder) expect(want string) {
	for timeout := time.After(time.Minute); ; {
		select {
		case got := <-f.seen:
			if got == want {
				return
			}
		case <-timeout:
			f.Fatalf("the folder never settled on %q", want)
		}
	}
}

func TestFolder(t *testing.T) {
	for name, run := range map[string]func(*folder){
		"an editor renames": func(f *folder) {
			f.write("rules/a", "1")
			f.watch("rules/a")
			for _, text := range []string{"2", "3"} {
				f.rename("rules/a", "rules/a~")
				f.write("rules/a", text)
				f.expect(text)
			}
			require.NoError(f, os.Remove(f.path("rules/a")))
			f.expect("")
		},
		"a new subfolder": func(f *folder) {
			f.write("rules/a", "1")
			f.watch("rules/x/y/b")
			for _, text := range []string{"2", "3"} {
				f.write("rules/x/y/b", text)
				f.expect(text)
			}
		},
		"the folder is replaced": func(f *folder) {
			f.write("rules/a", "1")
			f.watch("rules/a")
			f.rename("rules", "old")
			f.expect("")
			f.write("new/a", "2")
			f.rename("new", "rules")
			f.expect("2")
			f.write("rules/a", "3")
			f.expect("3")
		},
		"the folder is a link": func(f *folder) {
			f.write("v1/a", "1")
			f.write("v2/a", "2")
			f.link("v1", "rules")
			f.watch("rules/a")
			f.link("v2", "rules")
			f.expect("2")
			f.write("v2/a", "3")
			f.expect("3")
		},
		"Kubernetes swaps": func(f *folder) {
			f.write("rules/..1/a", "1")
			f.link("..1", "rules/..data")
			f.link("..data/a", "rules/a")
			f.watch("rules/a")
			for _, version := range []string{"2", "3"} {
				f.write("rules/.."+version+"/a", version)
				f.link(".."+version, "rules/..data")
				f.expect(version)
			}
		},
		"size and time are kept": func(f *folder) {
			f.write("rules/a", "1")
			require.NoError(f, os.Chtimes(f.path("rules/a"), time.Time{}, time.Unix(1, 0)))
			f.watch("rules/a")
			f.write("rules/a", "2")
			require.NoError(f, os.Chtimes(f.path("rules/a"), time.Time{}, time.Unix(1, 0)))
			f.expect("2")
		},
		"temporary files change nothing": func(f *folder) {
			f.write("rules/a", "1")
			f.watch("rules/a")
			for _, name := range []string{"rules/.a.swp", "rules/#a#", "rules/a~", "beside"} {
				f.write(name, "x")
			}
			time.Sleep(3 * rest)
			require.Empty(f, f.seen)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(&folder{T: t, root: t.TempDir(), seen: make(chan string, 100)})
		})
	}
}

func TestMissingFolder(t *testing.T) {
	require.ErrorIs(t, Folder(t.Context(), filepath.Join(t.TempDir(), "none"), nil), os.ErrNotExist)
}
