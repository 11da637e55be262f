package servecmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/etcd"
)

// storeSettings name a shared store, if there is one.
type storeSettings struct {
	etcd         etcd.Options
	passwordFile string
}

func (s *storeSettings) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.etcd.URL, "store", "", "keep the state in etcd, at a `URL` like etcd://HOST:2379,HOST:2379/berth (default: in the data folder)")
	flags.StringVar(&s.etcd.CAFile, "etcd-ca-file", "", "a PEM `file` of certificates to trust for etcd")
	flags.StringVar(&s.etcd.CertFile, "etcd-cert", "", "a PEM `file` with a client certificate for etcd")
	flags.StringVar(&s.etcd.KeyFile, "etcd-key", "", "the `file` with that certificate's key")
	flags.StringVar(&s.etcd.User, "etcd-user", "", "the `name` of an etcd user")
	flags.StringVar(&s.passwordFile, "etcd-password-file", "", "the `file` with that user's password")
}

// dial gives opts the shared store, if one is named.
func (s *storeSettings) dial(ctx context.Context, opts *host.Options) (hangUp func(), err error) {
	if s.etcd.URL == "" {
		// A server that lost only its --store would otherwise start a second cluster.
		if s.etcd.CAFile+s.etcd.CertFile+s.etcd.KeyFile+s.etcd.User+s.passwordFile != "" {
			return nil, cli.Usagef("there are settings for etcd, but no --store")
		}
		return func() {}, nil
	}
	if s.passwordFile != "" {
		if s.etcd.Password, err = readSecret("--etcd-password-file", s.passwordFile); err != nil {
			return nil, err
		}
	}
	s.etcd.Logger = opts.Logger
	store, err := etcd.Dial(ctx, s.etcd)
	if err != nil {
		return nil, err
	}
	opts.Store = store
	return func() { _ = store.Close() }, nil
}

var errNoData = errors.New("--data is empty: name the folder that holds the state")

func where(opts host.Options) string {
	if opts.Store != nil {
		return opts.Store.String()
	}
	return opts.Data
}

func describe(in host.Inventory) string {
	return fmt.Sprintf("%s, %s, %s and %s, as of %s", cli.Count(in.Hosts, "host"), cli.Count(in.Jobs, "job"),
		cli.Count(in.Policies, "policy file"), cli.Count(in.Tokens, "token"), in.Time.Std().UTC().Format(time.RFC3339))
}
