// Package servecmd is berth serve.
package servecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/cmd/berth/internal/objectcmd"
	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/manifest"
	"github.com/berth-scheduler/berth/host/server"
)

// Commands returns berth serve.
func Commands() []*cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the scheduler and its REST API",
		Long: `Run the scheduler and its REST API until interrupted.

The first start writes admin.token into the data folder, where clients on this
machine find it and the server's address. Each setting comes from its flag, then
from BERTH_NAME in the environment, then from the config file.`,
		Example: `  berth serve
  berth serve --data /var/lib/berth --policy policies --strategy scorer=pack.wasm -f fleet.yaml
  berth serve --listen :7420 --tls-cert berth.crt --tls-key berth.key`,
		Args: cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			found, err := cli.Settings(cmd, s.config)
			if err != nil {
				return err
			}
			if err := cli.FillFlags(cmd, found); err != nil {
				return err
			}
			return s.run(cmd)
		},
	}
	s.addFlags(cmd)
	return []*cobra.Command{cli.Configurable(cmd)}
}

// run checks all that it can before it touches the data folder.
func (s *settings) run(cmd *cobra.Command) (err error) {
	ctx := cmd.Context()
	if s.Data == "" {
		return cli.Usagef("--data is empty: name the folder that holds the state")
	}
	s.Logger = s.logger(cmd.ErrOrStderr())
	endpoint, err := server.NewEndpoint(s.listen, s.certFile, s.keyFile, s.Logger)
	if err != nil {
		return err
	}
	if s.Strategies, err = cli.Strategies(ctx, s.strategies); err != nil {
		return err
	}
	if s.Providers, err = parseProviders(s.providers, s.providerTimeout); err != nil {
		return err
	}
	serverURL := &promisedURL{known: make(chan struct{})}
	s.ServerURL = serverURL.get
	entries, err := readObjects(cmd, s.files)
	if err != nil {
		return err
	}

	berth, err := host.Open(ctx, s.Options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, berth.Close()) }()
	listener, url, err := endpoint.Listen()
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()
	serverURL.set(cmp.Or(s.advertise, url))
	if err := apply(ctx, berth, entries, s.Logger); err != nil {
		return err
	}
	withdraw, err := announce(s.Data, url)
	if err != nil {
		return err
	}
	defer withdraw()

	if s.Logger.Enabled(ctx, slog.LevelInfo) {
		s.Logger.Info("serving", "url", url, "data", s.Data)
	} else {
		cli.Notef(cmd, "serving %s", url)
	}
	defer s.Logger.Info("stopping")
	return server.New(berth, server.Options{Logger: s.Logger}).Serve(ctx, listener)
}

func readObjects(cmd *cobra.Command, files []string) ([]manifest.Entry, error) {
	if len(files) == 0 {
		return nil, nil
	}
	entries, err := manifest.Read(files, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	return entries, objectcmd.Untime(cmd, entries, false)
}

// apply fails with every refusal.
func apply(ctx context.Context, berth api.Service, entries []manifest.Entry, log *slog.Logger) error {
	results, err := objectcmd.Apply(ctx, berth, entries, api.ApplyOptions{})
	if err != nil {
		return err
	}
	var refusals []error
	for i, result := range results {
		for _, warning := range result.Warnings {
			log.Warn(warning, "object", result.Describe(), "at", entries[i].Pos.String())
		}
		if !result.OK {
			refusals = append(refusals, fmt.Errorf("%s: %s was refused: %s", entries[i].Pos, result.Describe(), strings.Join(result.Reasons, "; ")))
		}
	}
	return errors.Join(refusals...)
}

// announce leaves the server's URL where local clients look, whole or not at all.
func announce(data, url string) (withdraw func(), err error) {
	path := filepath.Join(data, "server.url")
	if err := os.WriteFile(path+".new", []byte(url+"\n"), 0o600); err != nil {
		return nil, err
	}
	return func() { _ = os.Remove(path) }, os.Rename(path+".new", path)
}
