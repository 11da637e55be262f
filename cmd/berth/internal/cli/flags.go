package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/manifest"
)

// parsed is a flag whose text is checked as it is given, so that a mistake is wrong usage.
type parsed[T comparable] struct {
	target *T
	kind   string
	parse  func(string) (T, error)
	text   string
}

func (p *parsed[T]) String() string { return p.text }
func (p *parsed[T]) Type() string   { return p.kind }

func (p *parsed[T]) Set(text string) (err error) {
	p.text = text
	*p.target, err = p.parse(text)
	return err
}

// DurationFlag adds a flag that takes Berth's durations, such as 30d.
func DurationFlag(cmd *cobra.Command, target *api.Duration, name, usage string) {
	cmd.Flags().Var(&parsed[api.Duration]{target: target, kind: "duration", parse: api.ParseDuration}, name, usage)
}

// WordFlag adds a flag that takes one of a fixed set of words, and completes them.
func WordFlag[W ~string](cmd *cobra.Command, target *W, name, usage string, parse func(string) (W, error), words []W) {
	cmd.Flags().Var(&parsed[W]{target: target, kind: name, parse: parse, text: string(*target)}, name, usage)
	CompleteFlag(cmd, name, Words(words...))
}

// Words completes from a fixed set.
func Words[W ~string](words ...W) cobra.CompletionFunc {
	choices := make([]string, len(words))
	for i, word := range words {
		choices[i] = string(word)
	}
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

// CompleteFlag sets how a flag of the command is completed.
func CompleteFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	must(cmd.RegisterFlagCompletionFunc(name, complete))
}

// CompleteArgs completes each argument by the function in its place.
func CompleteArgs(each ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(each) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return each[len(args)](cmd, args, typed)
	}
}

// Require makes flags of the command mandatory.
func Require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		must(cmd.MarkFlagRequired(name))
	}
}

// FilesFlag adds the repeatable -f flag, for manifests.
func FilesFlag(cmd *cobra.Command, target *[]string) {
	cmd.Flags().StringArrayVarP(target, "file", "f", nil, "a `file` of objects, a folder of them, or - for standard input; may repeat")
}

// NoPaths is the Args of a command that takes its files by -f.
func NoPaths(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return Usagef("unexpected argument %q: put -f before each file or folder", args[0])
	}
	return nil
}

// ReadManifests reads the values of -f, which must hold an object. An interrupt ends a wait for input.
func ReadManifests(cmd *cobra.Command, paths []string) ([]manifest.Entry, error) {
	var entries []manifest.Entry
	done := make(chan error, 1)
	go func() {
		var err error
		entries, err = manifest.Read(paths, cmd.InOrStdin())
		done <- err
	}()
	select {
	case <-cmd.Context().Done():
		return nil, cmd.Context().Err()
	case err := <-done:
		if err == nil && len(entries) == 0 {
			err = fmt.Errorf("the input holds no objects (-f %s)", Some(paths))
		}
		return entries, err
	}
}

// must is for cobra's errors that only a misspelt flag name in Berth's own code causes.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Strategies reads the values of --strategy, each ROLE=NAME, ROLE=FILE.wasm or ROLE=oci://….
func Strategies(ctx context.Context, values []string) ([]api.UseStrategy, error) {
	var uses []api.UseStrategy
	for _, value := range values {
		typed, source, found := strings.Cut(value, "=")
		if !found || source == "" {
			return nil, Usagef("--strategy %s: write ROLE=NAME or ROLE=FILE.wasm, such as scorer=best-fit", value)
		}
		role, err := api.ParseRole(typed)
		if err != nil {
			return nil, Usagef("--strategy %s: %w", value, err)
		}
		if slices.ContainsFunc(uses, func(use api.UseStrategy) bool { return use.Role == role }) {
			return nil, Usagef("--strategy names two strategies for the role %s", role)
		}
		use, err := manifest.StrategyFor(ctx, role, source)
		if err != nil {
			return nil, err
		}
		uses = append(uses, use)
	}
	return uses, nil
}
