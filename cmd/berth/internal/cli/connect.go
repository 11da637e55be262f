package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/viper"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/client"
)

// The files that a server keeps in its data folder for clients on its machine.
const (
	adminTokenFile = "admin.token"
	serverURLFile  = "server.url"
)

// Connect adds the flags that Client reads to a command and those below it.
func Connect(cmd *cobra.Command) *cobra.Command {
	flags := cmd.PersistentFlags()
	flags.String("server", "", "the server's `URL` (BERTH_SERVER; default: the server on this machine)")
	flags.String("token-file", "", "a `file` that holds your token (or set BERTH_TOKEN)")
	flags.String("ca-file", "", "a PEM `file` of certificates to trust for https (BERTH_CA_FILE)")
	flags.String("data", "", "a local server's data `folder`, for its address and admin token (BERTH_DATA)")
	return cmd
}

// Client returns the server that the settings name. With none, that is the
// server of the data folder, as its admin.
func Client(cmd *cobra.Command) (api.Service, error) {
	settings, err := Settings(cmd, "")
	if err != nil {
		return nil, err
	}
	data := cmp.Or(settings.GetString("data"), DefaultDataDir())
	server := settings.GetString("server")
	if server == "" || cmd.Flags().Changed("data") && !cmd.Flags().Changed("server") {
		announced, _ := readLine(filepath.Join(data, serverURLFile))
		server = cmp.Or(announced, server, "http://"+DefaultListen)
	}
	token, err := findToken(cmd, settings, server, data)
	if err != nil {
		return nil, err
	}
	return client.New(client.Options{Server: server, Token: token, CAFile: settings.GetString("ca-file")})
}

func findToken(cmd *cobra.Command, settings *viper.Viper, server, data string) (string, error) {
	token, file := settings.GetString("token"), settings.GetString("token-file")
	switch {
	case file != "" && (token == "" || cmd.Flags().Changed("token-file") || os.Getenv("BERTH_TOKEN_FILE") != "" && os.Getenv("BERTH_TOKEN") == ""):
		return readLine(file)
	case token != "":
		return token, nil
	case !isLoopback(server):
		return "", fmt.Errorf("no token for %s: set BERTH_TOKEN or --token-file; the local admin token is sent only to loopback", server)
	}
	token, err := readLine(filepath.Join(data, adminTokenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("no token: %s has no %s; start a server with `berth serve`, name its folder with --data, or set BERTH_TOKEN", data, adminTokenFile)
	} else if err != nil {
		return "", fmt.Errorf("no token: %w; set BERTH_TOKEN to one from `berth token create`", err)
	}
	return token, nil
}

func readLine(path string) (string, error) {
	data, err := os.ReadFile(path)
	return strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")), err
}

func isLoopback(server string) bool {
	if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
		server = "//" + server
	}
	parsed, err := url.Parse(server)
	return err == nil && (strings.EqualFold(parsed.Hostname(), "localhost") || net.ParseIP(parsed.Hostname()).IsLoopback())
}

// WithClient makes a command's RunE from a function that needs the server.
func WithClient(run func(cmd *cobra.Command, service api.Service, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		service, err := Client(cmd)
		if err != nil {
			return err
		}
		return run(cmd, service, args)
	}
}

// Live completes with names from the server, or with none if it does not answer soon.
func Live(names func(ctx context.Context, service api.Service, typed string) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		var matches []string
		if service, err := Client(cmd); err == nil {
			all, _ := names(ctx, service, typed)
			for _, name := range all {
				if strings.HasPrefix(name, typed) {
					matches = append(matches, name)
				}
			}
		}
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

// Names completes with the names of a kind of object, such as api.Service.Pools.
func Names[T api.Object](list func(api.Service, context.Context, api.Query) (api.Page[T], error)) cobra.CompletionFunc {
	return Live(func(ctx context.Context, service api.Service, typed string) (names []string, err error) {
		// Listings are in order of name, so the matches begin just after this.
		page, err := list(service, ctx, api.Query{After: justBefore(typed)})
		for _, item := range page.Items {
			names = append(names, item.Ref().Name)
		}
		return names, err
	})
}

// justBefore returns a name that sorts right before those that begin with prefix.
func justBefore(prefix string) string {
	runes := []rune(prefix)
	if len(runes) == 0 {
		return ""
	}
	runes[len(runes)-1]--
	return string(runes) + "\U0010FFFF"
}
