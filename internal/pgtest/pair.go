//go:build unix

package pgtest

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Pair is the two servers that a test binary shares.
type Pair struct{ Source, Target *Server }

// The variables name each end's bin directory, to test other versions than the one on the PATH.
var (
	sourceBin = os.Getenv("TEST_SOURCE_BIN")
	targetBin = os.Getenv("TEST_TARGET_BIN")
)

var shared = sync.OnceValues(func() (pair Pair, err error) {
	if pair.Source, err = Start(Options{Bin: sourceBin, Settings: slices.Concat(Fast, Logical)}); err == nil {
		pair.Target, err = Start(Options{Bin: targetBin, Settings: Fast})
	}
	return pair, err
})

// Databases creates a source and a target on the shared servers, which end with the process.
func Databases(t T) (source, target *DB) {
	t.Helper()
	pair := Shared(t)
	return pair.Source.Database(t), pair.Target.Database(t)
}

// Shared returns the shared servers, starting them on first use.
func Shared(t T) Pair {
	t.Helper()
	pair, err := shared()
	Must(t, err)
	return pair
}

// Private starts a server for a test that stops it, or that needs it quiet.
func Private(t T, settings ...string) *Server {
	t.Helper()
	server, err := Start(Options{Bin: sourceBin, Settings: slices.Concat(Fast, Logical, settings)})
	Must(t, err)
	t.Cleanup(server.Close)
	return server
}

// Seed is that of every random test: TEST_SEED, or 0.
func Seed() uint64 {
	seed, _ := strconv.ParseUint(os.Getenv("TEST_SEED"), 10, 64)
	return seed
}

// HideUserDatabases keeps code that runs in this process from those that the environment defines.
func HideUserDatabases() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "REPLICATION_DATABASE_") {
			os.Unsetenv(name)
		}
	}
}
