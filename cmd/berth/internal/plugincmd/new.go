package plugincmd

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/plugin/project"
	"github.com/berth-scheduler/berth/sdk"
)

func newCommand() *cobra.Command {
	options := project.Options{Language: project.Go}
	cmd := &cobra.Command{
		Use:   "new DIR --role ROLE",
		Short: "Start a project with a working strategy and a test",
		Long: `Start a project with a working strategy, a test and a copy of the SDK, so that it builds
anywhere. The strategy is named after the folder. No file is overwritten.`,
		Example: `  berth plugin new mine --role scorer
  berth plugin new thrifty --role scorer --from cheapest
  berth plugin new gentle --role kill-order --lang rust`,
		Args: cli.Args("DIR"),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := args[0]
			made, err := project.New(dir, options)
			if err != nil {
				return err
			}
			cli.Notef(cmd, "Wrote the %s strategy %s, which starts out as %s. Change it in %s.", made.Role, made.Name, made.From, filepath.Join(dir, made.Edit))
			if made.Setup != "" {
				cli.Notef(cmd, "Once: (cd %s && %s)", typed(dir), made.Setup)
			}
			cli.Notef(cmd, "Next: berth plugin build %s -o %s.wasm", typed(dir), made.Name)
			return nil
		},
	}
	cli.WordFlag(cmd, &options.Role, "role", "the judgement call that it makes", api.ParseRole, sdk.Roles())
	cli.WordFlag(cmd, &options.Language, "lang", "the language to write it in", project.ParseLanguage, project.Languages())
	cmd.Flags().StringVar(&options.From, "from", "", "start as a copy of this shipped strategy (Go only)")
	cli.Require(cmd, "role")
	return cmd
}
