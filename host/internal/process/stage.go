package process

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const maxExecutableSize = 1 << 30

// stage copies a plugin into a private folder and checks the copy, which is
// what runs. So nothing can change it between the check and the start.
func stage(spec Spec, private string) (path string, err error) {
	source, err := open(spec)
	if err != nil {
		return "", err
	}
	defer source.Close()
	path = filepath.Join(private, spec.Name)
	digest, err := copyAndHash(path, source)
	if err != nil {
		return "", fmt.Errorf("copy the plugin %q: %w", spec.Name, err)
	}
	if !strings.EqualFold(digest, spec.SHA256) {
		return "", fmt.Errorf("the plugin %q has sha256 %s, not %s", spec.Name, digest, spec.SHA256)
	}
	return path, nil
}

func open(spec Spec) (*os.File, error) {
	switch {
	case spec.Dir == "":
		return nil, errors.New("a process runs only from the plugin folder, and none is set")
	case spec.Name == "" || spec.Name[0] == '.' || strings.ContainsAny(spec.Name, `/\`):
		return nil, fmt.Errorf("the process %q must be the plain name of a file in the plugin folder", spec.Name)
	case spec.SHA256 == "":
		return nil, fmt.Errorf("the process %q needs its sha256", spec.Name)
	}
	root, err := os.OpenRoot(spec.Dir)
	if err != nil {
		return nil, fmt.Errorf("open the plugin folder: %w", err)
	}
	defer root.Close()
	// A root follows only links that stay inside it. Without O_NONBLOCK a FIFO would hang here.
	file, err := root.OpenFile(spec.Name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the plugin folder has no %q", spec.Name)
	} else if err != nil {
		return nil, fmt.Errorf("open the plugin %q inside the plugin folder: %w", spec.Name, err)
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 || info.Size() > maxExecutableSize {
		_ = file.Close()
		return nil, fmt.Errorf("the plugin %q must be an executable file (chmod +x) of at most 1 GiB", spec.Name)
	}
	return file, nil
}

func copyAndHash(path string, source io.Reader) (digest string, err error) {
	// A fork meanwhile would inherit the open file, and running it would fail as "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, hash), io.LimitReader(source, maxExecutableSize))
	return hex.EncodeToString(hash.Sum(nil)), errors.Join(err, file.Close())
}
