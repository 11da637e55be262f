// Package project starts and builds the project of a strategy, in Go, Rust or AssemblyScript.
package project

import (
	"fmt"
	"strings"
)

// Language is what a strategy is written in.
type Language string

// The languages.
const (
	Go             Language = "go"
	Rust           Language = "rust"
	AssemblyScript Language = "assemblyscript"
)

// Languages lists every language.
func Languages() []Language { return []Language{Go, Rust, AssemblyScript} }

// ParseLanguage reads a language's name, in any letter case.
func ParseLanguage(text string) (Language, error) {
	language := Language(strings.ToLower(text))
	if _, known := guides[language]; !known {
		return "", fmt.Errorf("unknown language %q: choose go, rust or assemblyscript", text)
	}
	return language, nil
}

// Guide is what an author must know about a project in one language.
type Guide struct {
	// Edit is the file that holds the strategy.
	Edit string
	// Setup is the command to run once before the others, if there is one.
	Setup string
	// Test is the command that runs its unit tests.
	Test string
	// Log says how the strategy writes a line.
	Log string
}

var guides = map[Language]Guide{
	Go:             {Edit: "strategy.go", Test: "go test ./...", Log: "What it prints"},
	Rust:           {Edit: "src/lib.rs", Test: "cargo test", Log: "What it passes to `berth_sdk::log`"},
	AssemblyScript: {Edit: "assembly/strategy.ts", Setup: "npm install", Test: "npm test", Log: "What it passes to the SDK's `log`"},
}

// sdkFolder is where a project keeps its copy of the SDK.
const sdkFolder = "berth-sdk"
