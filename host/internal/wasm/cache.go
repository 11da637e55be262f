package wasm

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// keepIdle is how many modules stay compiled after their last use, so that a rollback is quick.
const keepIdle = 3

// Cache compiles modules, and shares them by digest.
type Cache struct {
	dir     string
	workers int
	// compiling admits one compilation at a time, since each takes much memory.
	compiling sync.Mutex

	mu      sync.Mutex
	modules map[string]*Module
	idle    []*Module
	closed  bool
}

// Module is a compiled module.
type Module struct {
	native
	cache  *Cache
	digest string
	users  int
	ready  chan struct{}
	err    error
}

// NewCache returns a cache that compiles on this many cores, and keeps native code in dir unless that is empty.
func NewCache(dir string, workers int) *Cache {
	return &Cache{dir: dir, workers: workers, modules: map[string]*Module{}}
}

// Get compiles a module, or finds it compiled. It must have the checksum, if
// one is given. Release it after closing its instances.
func (c *Cache) Get(ctx context.Context, module []byte, checksum string) (*Module, error) {
	if len(module) > maxModuleSize {
		return nil, fmt.Errorf("the module takes %s, and the limit is %s", mebibytes(int64(len(module))), mebibytes(maxModuleSize))
	}
	sum := sha256.Sum256(module)
	digest := hex.EncodeToString(sum[:])
	if checksum != "" && !strings.EqualFold(checksum, digest) {
		return nil, fmt.Errorf("the module's sha256 is %s, not %s", digest, checksum)
	}
	m := c.use(digest, module)
	select {
	case <-m.ready:
		if m.err == nil {
			return m, nil
		}
		m.Release()
		return nil, m.err
	case <-ctx.Done():
		m.Release()
		return nil, ctx.Err()
	}
}

func (c *Cache) use(digest string, module []byte) *Module {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.modules[digest]
	if m == nil {
		// The compilation is a user too, so that it can outlast a caller that gives up.
		m = &Module{cache: c, digest: digest, users: 1, ready: make(chan struct{})}
		c.modules[digest] = m
		go func() {
			m.native, m.err = c.compile(digest, module)
			m.Release()
			close(m.ready)
		}()
	}
	m.users++
	c.idle = slices.DeleteFunc(c.idle, func(idle *Module) bool { return idle == m })
	return m
}

func (c *Cache) compile(digest string, module []byte) (native, error) {
	c.compiling.Lock()
	defer c.compiling.Unlock()
	if c.dir == "" {
		return compile(module, "", c.workers)
	}
	entry := diskEntry(filepath.Join(c.dir, entryPrefix+digest))
	compiled, err := compile(module, entry, c.workers)
	if err != nil && compiled.disk != nil {
		// The entry may be damaged or deleted meanwhile, or its disk full.
		_ = os.RemoveAll(string(entry))
		return compile(module, "", c.workers)
	}
	pruneDisk(c.dir, diskLimit)
	return compiled, err
}

// Release ends one use of the module.
func (m *Module) Release() {
	c := m.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.users--; m.users > 0 {
		return
	}
	if m.err != nil {
		delete(c.modules, m.digest)
		return
	}
	c.idle = append(c.idle, m)
	c.evict()
}

func (c *Cache) evict() {
	for len(c.idle) > keepIdle || c.closed && len(c.idle) > 0 {
		c.idle[0].close()
		delete(c.modules, c.idle[0].digest)
		c.idle = slices.Delete(c.idle, 0, 1)
	}
}

// Close frees the idle modules now, and the others when they are released.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.evict()
}
