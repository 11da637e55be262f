// Package host embeds Berth in a Go program. It is the engine that berth serve
// runs, without the HTTP server.
package host

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/engine"
	"github.com/berth-scheduler/berth/host/internal/engine/access"
	"github.com/berth-scheduler/berth/host/internal/engine/tokens"
	"github.com/berth-scheduler/berth/host/internal/journal"
	"github.com/berth-scheduler/berth/host/policy"
	"github.com/berth-scheduler/berth/sdk"
)

// AdminTokenFile is the name of the admin's token in the data folder.
const AdminTokenFile = engine.AdminTokenFile

// What is kept unless Options say otherwise.
const (
	DefaultKeepFinished = engine.DefaultKeepFinished
	DefaultKeepEvents   = engine.DefaultKeepEvents
)

// AgentsFolder is where, in the data folder, agents on the same machine keep their state.
const AgentsFolder = engine.AgentsFolder

// The default and the bounds of Options.HostTimeout.
const (
	DefaultHostTimeout = engine.DefaultHostTimeout
	MinHostTimeout     = engine.MinHostTimeout
	MaxHostTimeout     = engine.MaxHostTimeout
)

// Options configure a Berth. The zero value is one that lives in memory.
type Options struct {
	// Data is the folder of the store, the cache of compiled modules and AdminTokenFile.
	Data string
	// Store, such as that of package etcd, takes the place of the store in Data. Of
	// the Berths that share it one leads, and the others answer api.ErrUnavailable.
	Store SharedStore
	// Advertise is the URL to which the others send callers while this Berth leads. Store needs it.
	Advertise string
	// NewAdminToken replaces a shared store's admin token when this Berth first leads, unless its own AdminTokenFile is valid.
	NewAdminToken bool
	// PolicyDir is a folder of Rego that is loaded at the start, and again when it changes.
	PolicyDir string
	// PolicyAudit makes the policies of PolicyDir record their denials and block nothing.
	PolicyAudit bool
	// PolicyTrust says who must have signed PolicyDir. The zero value takes only what is unsigned.
	PolicyTrust policy.Trust
	// PluginDir is the only place that process strategies start from. Each
	// NAME.wasm in it is applied as the Strategy NAME when it changes.
	PluginDir string
	// Strategies are put to use at the start, but for those that the last start had too.
	Strategies []api.UseStrategy
	// Builtins are compiled-in strategies of your own, used by name like the shipped ones.
	Builtins []sdk.Definition
	// WASMMemory caps each module's memory, in bytes.
	WASMMemory int64
	// StrategyDeadline bounds each call to a module or process.
	StrategyDeadline time.Duration
	// KeepFinished bounds the tasks of finished jobs, and KeepEvents the events.
	KeepFinished int
	KeepEvents   int
	// HostTimeout is how long an agent may be silent before its host is marked down.
	HostTimeout time.Duration
	// Providers are those that pools may name.
	Providers []api.Provider
	// ServerURL says where the agents of new hosts reach this Berth, and may wait until
	// that is known. Without it, providers are given no address and no joining token.
	ServerURL func(context.Context) (string, error)
	// Logger is silent if nil.
	Logger *slog.Logger
}

// SharedStore is a store for several Berths. Package etcd provides it.
type SharedStore = journal.Journal

// Leadership is a Berth's place among those that share a store.
type Leadership = engine.Leadership

// Session is what a valid token grants.
type Session = tokens.Session

// Berth is a running scheduler. As an api.Service it acts for the admin. It is
// safe for concurrent use, and shares no memory with its callers.
type Berth struct {
	api.Service
	engine *engine.Engine
}

// Open starts a Berth from what its data folder holds. The context covers only the start.
func Open(ctx context.Context, opts Options) (*Berth, error) {
	e, err := engine.Open(ctx, engine.Options(opts), nil)
	if err != nil {
		return nil, err
	}
	return &Berth{Service: e.As(access.Operator), engine: e}, nil
}

// Close stores what has been done, and ends every strategy and event stream.
func (b *Berth) Close() error { return b.engine.Close() }

// Driver names the system, such as Kubernetes, whose hosts and jobs the store holds copies of. It is empty if they are Berth's own.
func (b *Berth) Driver(ctx context.Context) (string, error) { return b.engine.Driver(ctx) }

// As returns the service of another user, held to that user's role.
func (b *Berth) As(user api.User) api.Service { return b.engine.As(user) }

// AsAgent returns the service that package agent needs, for the holder of a token.
func (b *Berth) AsAgent(session Session) api.AgentService { return b.engine.AsAgent(session) }

// Authenticate says whose token a secret is, or fails with api.ErrUnauthenticated.
func (b *Berth) Authenticate(secret string) (Session, error) { return b.engine.Authenticate(secret) }

// Collector gives Berth's metrics, for a Prometheus registry.
func (b *Berth) Collector() prometheus.Collector { return b.engine.Collector() }

// Leadership says who leads at this moment.
func (b *Berth) Leadership() Leadership { return b.engine.Leadership() }

// Started is closed once this Berth has led, and has taken in the policies and
// strategies of its Options. Only a standby's is open when Open returns.
func (b *Berth) Started() <-chan struct{} { return b.engine.Started() }

// Ready returns nil if writes are being taken, and else why not.
func (b *Berth) Ready() error { return b.engine.Ready() }
