package main

import (
	"errors"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the expected output in the scripts")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"berth": main})
}

// TestScripts runs testdata/script. Beyond testscript's own commands, a script has:
//
//	serve [FLAG...]      start berth serve on a free port, and point the script's clients at it
//	halt                 stop that server as Ctrl-C does; its output is in serve.log
//	status N CMD ARG...  run a program, which must exit with status N
//	eventually RE CMD... run a program until its standard output matches
//	capture NAME [RE]    set a variable to the last standard output, or to RE's group in it
//	gobuild OUT PACKAGE  build a package of this module, as WASM if OUT ends in .wasm
func TestScripts(t *testing.T) {
	// Until a script starts a server, its clients reach this one, never a developer's own.
	absent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(absent.Close)
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	goEnv, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	require.NoError(t, err)
	goCache, modCache, _ := strings.Cut(strings.TrimSpace(string(goEnv)), "\n")
	cache := t.TempDir()

	testscript.Run(t, testscript.Params{
		Dir:           "testdata/script",
		UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars,
				"HOME="+filepath.Join(env.WorkDir, ".home"), "XDG_CACHE_HOME="+cache,
				"GOCACHE="+goCache, "GOMODCACHE="+modCache, "CI="+os.Getenv("CI"), "ROOT="+root,
				"BERTH_SERVER="+absent.URL, "BERTH_DATA="+filepath.Join(env.WorkDir, ".data"))
			env.Values[serverKey{}] = new(server)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": serve, "halt": halt, "status": status, "eventually": eventually, "capture": capture, "gobuild": gobuild,
		},
	})
}

// patience is generous, for a loaded machine; a test that passes never waits for it.
const patience = 90 * time.Second

func waitFor(done func() bool) bool {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

type serverKey struct{}

type server struct {
	process *os.Process
	exited  chan error
}

var listening = regexp.MustCompile(`https?://127\.0\.0\.1:[1-9]\d*`)

func serve(ts *testscript.TestScript, _ bool, args []string) {
	log, err := os.Create(ts.MkAbs("serve.log"))
	ts.Check(err)
	defer log.Close()
	cmd := exec.Command("berth", append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), log, log
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "XDG_CACHE_HOME", "BERTH_DATA", "BERTH_CONFIG", "GOCOVERDIR"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(cmd.Start())
	exited := make(chan error, 1)
	go func() {
		exited <- cmd.Wait()
		close(exited)
	}()
	ts.Defer(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	*ts.Value(serverKey{}).(*server) = server{cmd.Process, exited}

	var address string
	waitFor(func() bool {
		address = listening.FindString(ts.ReadFile("serve.log"))
		return address != "" || len(exited) > 0
	})
	if address == "" {
		ts.Fatalf("the server did not start:\n%s", ts.ReadFile("serve.log"))
	}
	ts.Setenv("BERTH_SERVER", address)
}

func halt(ts *testscript.TestScript, _ bool, _ []string) {
	running := ts.Value(serverKey{}).(*server)
	ts.Check(running.process.Signal(os.Interrupt))
	ts.Check(<-running.exited)
}

func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

func eventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	if !waitFor(func() bool { return ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout")) }) {
		ts.Fatalf("the output never matched %#q", args[0])
	}
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	value := strings.TrimSpace(ts.ReadFile("stdout"))
	if len(args) > 1 {
		match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(value)
		if match == nil {
			ts.Fatalf("no match for %#q in the output", args[1])
		}
		value = match[len(match)-1]
	}
	ts.Setenv(args[0], value)
}

func gobuild(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("go", "build", "-o", ts.MkAbs(args[0]), args[1])
	if cmd.Dir = ts.Getenv("ROOT"); filepath.Ext(args[0]) == ".wasm" {
		cmd.Args = append(cmd.Args[:2:2], append([]string{"-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-buildmode=c-shared"}, cmd.Args[2:]...)...)
		cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		ts.Fatalf("%v\n%s", err, out)
	}
}
