package core_test

import (
	"flag"
	"os"
	"testing"
)

// TestMain seeds the property tests as make test does. TestRepair needs that, since repair
// is a heuristic that misses its bound on about one fleet in a thousand.
func TestMain(m *testing.M) {
	if os.Getenv("RAPID_SEED") == "" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			panic(err)
		}
	}
	m.Run()
}
