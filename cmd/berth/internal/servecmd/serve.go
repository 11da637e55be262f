// Package servecmd is berth serve, and the commands that work on its store.
package servecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/kube"
	"github.com/berth-scheduler/berth/host/manifest"
	"github.com/berth-scheduler/berth/host/server"
)

// Commands returns berth serve, kube, backup and restore.
func Commands() []*cobra.Command {
	return []*cobra.Command{serveCommand(), kubeCommand(), backupCommand(), restoreCommand()}
}

func serveCommand() *cobra.Command {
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
  berth serve --listen :7420 --tls-cert berth.crt --tls-key berth.key
  berth serve --store etcd://127.0.0.1:2379/berth --data a --listen 127.0.0.1:7421`,
		Args: cli.Args(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := fill(cmd, s.config); err != nil {
				return err
			}
			return s.run(cmd)
		},
	}
	s.addFlags(cmd)
	return cli.Configurable(cmd)
}

// run checks all that it can before it touches the data folder.
func (s *settings) run(cmd *cobra.Command) (err error) {
	if s.Data == "" {
		return cli.Usagef("%w", errNoData)
	}
	s.Logger = s.logger(cmd.ErrOrStderr())
	endpoint, err := server.NewEndpoint(s.listen, s.certFile, s.keyFile, s.Logger)
	if err != nil {
		return err
	}
	serving, err := s.serverOptions()
	if err != nil {
		return err
	}
	if s.Strategies, err = cli.Strategies(cmd.Context(), s.strategies); err != nil {
		return err
	}
	if s.PolicyTrust, err = s.policySource.Trust(); err != nil {
		return err
	}
	if s.Providers, err = parseProviders(s.providers, s.providerTimeout); err != nil {
		return err
	}
	if err := s.checkAddresses(endpoint); err != nil {
		return err
	}
	entries, err := readObjects(cmd, s.files)
	if err != nil {
		return err
	}
	hangUp, err := s.store.dial(cmd.Context(), &s.Options)
	if err != nil {
		return err
	}
	defer hangUp()
	joinAt := &promisedURL{known: make(chan struct{})}
	if s.ServerURL = joinAt.get; s.check {
		return s.tryStore(cmd)
	}
	return s.serve(cmd, &door{Endpoint: endpoint}, serving, joinAt, entries)
}

func (s *settings) tryStore(cmd *cobra.Command) error {
	inventory, err := host.Check(cmd.Context(), s.Options)
	if err == nil {
		cli.Notef(cmd, "This release can serve %s: %s.", where(s.Options), describe(inventory))
	}
	return err
}

func (s *settings) serve(cmd *cobra.Command, door *door, serving server.Options, joinAt *promisedURL, entries []manifest.Entry) (err error) {
	ctx := cmd.Context()
	defer door.close()
	// An election needs the address. A data folder that is in use says more than a port that is.
	if s.Store != nil {
		if err := door.open(); err != nil {
			return err
		}
		s.Advertise = cmp.Or(s.Advertise, door.url)
	}
	berth, err := host.Open(ctx, s.Options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, berth.Close()) }()
	if err := door.open(); err != nil {
		return err
	}
	joinAt.set(cmp.Or(strings.Join(s.clusterURLs, ","), s.Advertise, door.url))
	var scheduler *kube.Scheduler
	if s.newScheduler != nil {
		scheduler, err = s.newScheduler(ctx, berth)
	} else {
		err = s.refuseCopies(ctx, berth)
	}
	if err != nil {
		return err
	}
	finish, err := s.applyOnceLeading(ctx, berth, entries)
	if err != nil {
		return err
	}
	defer finish()
	withdraw, err := announce(s.Data, door.url)
	if err != nil {
		return err
	}
	defer withdraw()

	if s.Logger.Enabled(ctx, slog.LevelInfo) {
		s.Logger.Info("serving", "url", door.url, "data", s.Data)
	} else {
		cli.Notef(cmd, "serving %s", door.url)
	}
	defer s.Logger.Info("stopping")
	both, running := errgroup.WithContext(ctx)
	if scheduler != nil {
		serving.Collectors = scheduler.Collectors()
		both.Go(func() error { return scheduler.Run(running) })
	}
	both.Go(func() error { return server.New(berth, serving).Serve(running, door.listener) })
	return both.Wait()
}

// refuseCopies keeps berth serve from placing work on the nodes that berth kube left in the store.
func (s *settings) refuseCopies(ctx context.Context, berth *host.Berth) error {
	if berth.Leadership().Standby != nil {
		return nil
	}
	system, err := berth.Driver(ctx)
	if err == nil && system != "" {
		err = fmt.Errorf("%s holds copies of the nodes and pods of %s: give this server another --data or --store", where(s.Options), system)
	}
	return err
}
