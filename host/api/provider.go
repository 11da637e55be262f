package api

import "time"

// DefaultProviderTimeout bounds one call of a provider.
const DefaultProviderTimeout = 2 * time.Minute

// Provider supplies hosts to the pools that name it. It runs programs on the
// server's machine, so it is a setting of the server and never an object.
type Provider struct {
	Name string
	// Command is an executable with its first arguments.
	Command []string
	// Local makes each host a process on this machine. Command is then the berth executable.
	Local bool
	// Timeout bounds one call.
	Timeout time.Duration
}
