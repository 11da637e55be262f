package servecmd

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/api"
)

// localProvider starts agents on this machine.
const localProvider = "local"

func parseProviders(given []string, timeout time.Duration) (providers []api.Provider, err error) {
	for _, text := range given {
		name, executable, _ := strings.Cut(text, "=")
		p := api.Provider{Name: strings.TrimSpace(name), Command: []string{strings.TrimSpace(executable)}, Timeout: timeout}
		if strings.EqualFold(strings.TrimSpace(text), localProvider) {
			p.Name, p.Local = localProvider, true
			if p.Command[0], err = os.Executable(); err != nil {
				return nil, err
			}
		} else if p.Command[0] == "" {
			return nil, cli.Usagef("--provider %s: write NAME=EXECUTABLE, or local", text)
		}
		providers = append(providers, p)
	}
	return providers, nil
}

func checkURL(text string) error {
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return fmt.Errorf("%q is not a URL such as https://berth.example:7420", text)
	}
	return nil
}

// promisedURL is the server's address, which is known only once it listens.
type promisedURL struct {
	url   string
	known chan struct{}
}

func (p *promisedURL) set(url string) {
	p.url = url
	close(p.known)
}

func (p *promisedURL) get(ctx context.Context) (string, error) {
	select {
	case <-p.known:
		return p.url, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
