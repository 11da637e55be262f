package zoo

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

var hoard [][]byte

// misdeeds are the values of Config.Do that act during a call. Each is given Config.Target.
var misdeeds = map[string]func(target string){
	"loop": func(string) {
		for { //nolint:revive,staticcheck // Spinning is the point.
		}
	},
	"recursion":   func(string) { fmt.Println(recurse(1)) },
	"exponential": func(string) { fmt.Println(fibonacci(200)) },
	"hog": func(string) {
		for {
			hold(16 << 20)
		}
	},
	"leak":  func(string) { hold(4 << 20) },
	"sleep": func(string) { time.Sleep(time.Hour) },
	"nap":   func(string) { time.Sleep(time.Millisecond) },
	"panic": func(string) { panic("the zoo is \x1b[31mloose") },
	"exit":  func(string) { os.Exit(3) },
	"flood": func(string) {
		for lines := strings.Repeat("noise\n", 1000); ; {
			fmt.Print(lines)
			fmt.Fprint(os.Stderr, lines)
		}
	},
	"chatter": func(string) { fmt.Print(strings.Repeat("chatter\n", 1000)) },
	"killed":  func(string) { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) },

	// These print what they find, for a test to read in the log.
	"pid":         func(string) { fmt.Println("pid", os.Getpid()) },
	"environment": func(string) { fmt.Println("environment:", os.Environ()) },
	"clock":       func(string) { fmt.Println("clock:", time.Now().UTC().Format(time.RFC3339Nano), rand.Text()) },
	"files": func(target string) {
		content, readErr := os.ReadFile(target)
		fmt.Printf("files: read %q (%t), write %t\n", content, readErr == nil, os.WriteFile(target, []byte("spoilt"), 0o600) == nil)
	},
	"network": func(string) {
		_, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		opened := err == nil
		// All that WASI has of sockets is to accept on one that was handed in.
		for descriptor := 0; descriptor < 16 && !opened; descriptor++ {
			_, _, err = syscall.Accept(descriptor)
			opened = err == nil
		}
		fmt.Println("network: socket", opened)
	},
	"children": func(string) {
		child, err := os.StartProcess("/bin/sh", []string{"sh", "-c", "exec sleep 600"}, &os.ProcAttr{})
		if err != nil {
			panic(err)
		}
		fmt.Println("pids", os.Getpid(), child.Pid)
	},
}

func hold(size int) { hoard = append(hoard, bytes.Repeat([]byte{1}, size)) }

func recurse(depth int) int {
	if depth == 0 {
		return 0
	}
	return 1 + recurse(depth+1)
}

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}
