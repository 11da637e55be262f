package servecmd

import (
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
