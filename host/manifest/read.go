package manifest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

var extensions = []string{".yaml", ".yml", ".json", ".jsonl", ".ndjson"}

// Read reads files, folders and Stdin, in order, and the WASM modules that their
// strategies name. Of a folder it reads the YAML and JSON files in order of name,
// but not hidden files or the folders within. Errors are as from Decode.
func Read(paths []string, stdin io.Reader) ([]Entry, error) {
	var d decoder
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			d.errs = append(d.errs, withPath(path, err))
		}
		for _, file := range files {
			if !d.full() {
				d.read(file, stdin)
			}
		}
	}
	return d.result()
}

// withPath writes an error as PATH: CAUSE, without the name of the system call.
func withPath(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}

func filesAt(path string) ([]string, error) {
	if info, err := os.Stat(path); path == Stdin || err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	children, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, child := range children {
		name := child.Name()
		if !child.IsDir() && name[0] != '.' && slices.Contains(extensions, strings.ToLower(filepath.Ext(name))) {
			files = append(files, filepath.Join(path, name))
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("the folder has no file that ends in %s", strings.Join(extensions, ", "))
	}
	return files, nil
}

func (d *decoder) read(path string, stdin io.Reader) {
	first := len(d.entries)
	switch {
	case path == Stdin && stdin == nil:
		d.errs = append(d.errs, errors.New("standard input cannot be read here"))
	case path == Stdin:
		d.decode("stdin", stdin)
	default:
		file, err := os.Open(path)
		if err != nil {
			d.errs = append(d.errs, withPath(path, err))
			return
		}
		defer file.Close()
		d.decode(path, file)
	}
	for _, entry := range d.entries[first:] {
		if err := entry.fetchModule(context.Background(), filepath.Dir(path)); err != nil {
			d.errs = append(d.errs, fmt.Errorf("%s: %s: %w", entry.Pos, entry.Object.Ref().Describe(), err))
		}
	}
}
