// Package servecmd is berth serve, and the commands that work on its store.
package servecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/cmd/berth/internal/objectcmd"
	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/client"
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
	if s.Strategies, err = cli.Strategies(cmd.Context(), s.strategies); err != nil {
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
	return s.serve(cmd, &door{Endpoint: endpoint}, joinAt, entries)
}

func (s *settings) checkAddresses(endpoint *server.Endpoint) error {
	for _, address := range append([]string{s.Advertise}, s.clusterURLs...) {
		if _, err := client.New(client.Options{Server: address}); address != "" && err != nil {
			return cli.Usagef("no client could use the address in --advertise or --cluster-url: %w", err)
		}
	}
	switch shared := s.store.etcd.URL != ""; {
	case strings.Contains(s.Advertise, ","):
		return cli.Usagef("--advertise is this server's one URL; all of them go in --cluster-url")
	case shared && s.Advertise == "" && endpoint.Everywhere():
		return cli.Usagef("--listen %s does not say where standbys should send clients: give this server's URL in --advertise", s.listen)
	case shared && len(s.Providers) > 0 && len(s.clusterURLs) == 0:
		return cli.Usagef("bought hosts must find whichever server leads: give each server's URL, or a load balancer's, in --cluster-url")
	}
	return nil
}

func (s *settings) tryStore(cmd *cobra.Command) error {
	inventory, err := host.Check(cmd.Context(), s.Options)
	if err == nil {
		cli.Notef(cmd, "This release can serve %s: %s.", where(s.Options), describe(inventory))
	}
	return err
}

// A door is an endpoint that starts to listen when it is first needed.
type door struct {
	*server.Endpoint
	listener net.Listener
	url      string
}

func (d *door) open() (err error) {
	if d.listener != nil {
		return nil
	}
	if d.listener, d.url, err = d.Listen(); err != nil {
		d.listener = nil
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	return nil
}

func (d *door) close() {
	if d.listener != nil {
		_ = d.listener.Close()
	}
}

func (s *settings) serve(cmd *cobra.Command, door *door, joinAt *promisedURL, entries []manifest.Entry) (err error) {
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
	beside := func(context.Context) error { return nil }
	if s.companion != nil {
		if beside, err = s.companion(ctx, berth); err != nil {
			return err
		}
	}
	finish, err := applyOnceLeading(ctx, berth, entries, s.Logger)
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
	both.Go(func() error { return beside(running) })
	both.Go(func() error { return server.New(berth, server.Options{Logger: s.Logger}).Serve(running, door.listener) })
	return both.Wait()
}

// applyOnceLeading applies the objects now, or for a standby when it first leads. A refusal is then only logged.
func applyOnceLeading(ctx context.Context, berth *host.Berth, entries []manifest.Entry, log *slog.Logger) (finish func(), err error) {
	select {
	case <-berth.Started():
		return func() {}, apply(ctx, berth, entries, log)
	default:
	}
	ctx, cancel := context.WithCancel(ctx)
	var later sync.WaitGroup
	later.Go(func() {
		select {
		case <-berth.Started():
		case <-ctx.Done():
		}
		for retry := time.Tick(time.Second); ctx.Err() == nil; {
			err := apply(ctx, berth, entries, log)
			if !errors.Is(err, api.ErrUnavailable) && !errors.Is(err, api.ErrOutcomeUnknown) {
				if err != nil && ctx.Err() == nil {
					log.Error("not all objects of --file were applied", "error", err)
				}
				return
			}
			select {
			case <-retry:
			case <-ctx.Done():
			}
		}
	})
	return func() { cancel(); later.Wait() }, nil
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
