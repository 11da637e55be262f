package objectcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/manifest"
)

func applyCommand() *cobra.Command {
	var files []string
	var opts api.ApplyOptions
	var ignoreAt bool
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create or change the objects in files",
		Long: `Create or change hosts, jobs, pools and strategies, in the order written.

If a file cannot be read, nothing is applied. Otherwise each object stands on its
own: a refusal is reported with its place, and the rest go ahead.`,
		Example: `  berth apply -f fleet.yaml -f jobs/
  berth apply -f train.yaml --dry-run
  echo '{kind: Job, name: hello, size: {cpu: 1}}' | berth apply -f - --wait`,
		Args: cli.NoPaths,
	}
	cli.FilesFlag(cmd, &files)
	cli.Require(cmd, "file")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "report what would change and restart, and change nothing")
	cmd.Flags().BoolVar(&opts.Wait, "wait", false, "return once each task is placed or known not to fit")
	cmd.Flags().BoolVar(&ignoreAt, "ignore-at", false, "apply a simulation's objects all now, in the order of their times")
	format := cli.OutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		entries, err := cli.ReadManifests(cmd, files)
		if err != nil {
			return err
		}
		if ignoreAt {
			slices.SortStableFunc(entries, func(a, b manifest.Entry) int { return cmp.Compare(a.At, b.At) })
		} else if i := slices.IndexFunc(entries, func(e manifest.Entry) bool { return e.At != 0 }); i >= 0 {
			return fmt.Errorf("%s: %s: `at` is for berth simulate, so nothing was applied; --ignore-at applies everything now, in order",
				entries[i].Pos, entries[i].Object.Ref().Describe())
		}
		service, err := cli.Client(cmd)
		if err != nil {
			return err
		}
		results, err := applyAll(cmd.Context(), service, entries, opts)
		if err != nil && len(results) > 0 {
			err = fmt.Errorf("stopped at %s, after %d of %d objects: %w", entries[len(results)].Pos, len(results), len(entries), err)
		}
		return report{results, entries, opts.DryRun}.print(cmd, *format, err)
	}
	return cmd
}

// applyAll sends each run of writes or deletions in turn. With an error it returns the results so far.
func applyAll(ctx context.Context, service api.Service, entries []manifest.Entry, opts api.ApplyOptions) ([]api.Result, error) {
	results := make([]api.Result, 0, len(entries))
	for rest := entries; len(rest) > 0; {
		length := slices.IndexFunc(rest, func(e manifest.Entry) bool { return e.Delete != rest[0].Delete })
		if length < 0 {
			length = len(rest)
		}
		answered, err := applyRun(ctx, service, rest[:length], opts)
		if results = append(results, answered...); err != nil {
			return results, err
		}
		rest = rest[length:]
	}
	return results, nil
}

func applyRun(ctx context.Context, service api.Service, run []manifest.Entry, opts api.ApplyOptions) (results []api.Result, err error) {
	objects, refs := make([]api.Object, len(run)), make([]api.Ref, len(run))
	for i, entry := range run {
		objects[i], refs[i] = entry.Object, entry.Object.Ref()
	}
	switch {
	case !run[0].Delete:
		return service.Apply(ctx, objects, opts)
	case opts.DryRun:
		return foreseeDeletions(ctx, service, refs)
	}
	results, err = service.Delete(ctx, refs, api.DeleteOptions{})
	for i, result := range results {
		// The file asks that the object be absent, and it is.
		if result.Code == api.ErrNotFound {
			results[i] = accepted(result.Ref, api.Unchanged)
		}
	}
	return results, err
}

// foreseeDeletions only looks whether the objects exist: a server has no dry run for deletions.
func foreseeDeletions(ctx context.Context, service api.Service, refs []api.Ref) (results []api.Result, err error) {
	for _, ref := range refs {
		if err := api.CheckName(ref.Name); err != nil {
			results = append(results, api.Result{Ref: ref, Code: api.ErrInvalid, Reasons: []string{"name: " + err.Error()}})
			continue
		}
		_, _, err := listings[ref.Kind].fetch(ctx, service, filter{Query: api.Query{Name: ref.Name}})
		switch {
		case errors.Is(err, api.ErrNotFound):
			results = append(results, accepted(ref, api.Unchanged))
		case err != nil:
			return results, err
		default:
			result := accepted(ref, api.Deleted)
			result.Warnings = []string{"a dry run does not check that the deletion would be allowed"}
			results = append(results, result)
		}
	}
	return results, nil
}

func accepted(ref api.Ref, change api.Change) api.Result {
	return api.Result{Ref: ref, OK: true, Reasons: []string{}, Change: change}
}
