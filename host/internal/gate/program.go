package gate

import (
	"context"
	"errors"
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/gate/sandbox"
)

// program is confined Rego with its data.
type program struct {
	compiler *ast.Compiler
	store    storage.Store
	// txn reads a store that nobody writes, so it is shared and never ends.
	txn storage.Transaction
	// folded has the rules whose values were computed once, at load.
	folded topdown.VirtualCache
}

const resultVar = ast.Var("result")

// lookup is the query for the value of ref.
func lookup(ref ast.Ref) ast.Body {
	return ast.NewBody(ast.Equality.Expr(ast.NewTerm(resultVar), ast.NewTerm(ref)))
}

// eval returns nil if the query is undefined.
func (p *program) eval(ctx context.Context, body ast.Body, meter *sandbox.Meter, in *ast.Term, now api.Time) (result topdown.QueryResult, err error) {
	err = topdown.NewQuery(body).
		WithCompiler(p.compiler).WithStore(p.store).WithTransaction(p.txn).
		WithInput(in).WithTime(now.Std()).WithMetrics(metrics.NoOp()).
		WithCancel(meter).WithBuiltins(sandbox.Builtins()).WithStrictBuiltinErrors(true).
		WithVirtualCache(&foldedCache{VirtualCache: topdown.NewVirtualCache(), folded: p.folded}).
		Iter(ctx, func(r topdown.QueryResult) error {
			result = r
			return nil
		})
	return result, err
}

// metered runs evaluations within a budget, and puts their failure into words.
func metered(ctx context.Context, budget *sandbox.Budget, run func(*sandbox.Meter) error) (err error) {
	meter := sandbox.NewMeter(ctx, budget)
	defer func() {
		var failure *topdown.Error
		stopped := meter.Close()
		if fault := recover(); fault != nil { // OPA panics on some values, and the server must go on
			err = fmt.Errorf("internal error: %v", fault)
		} else if errors.As(err, &failure) && failure.Location != nil && !topdown.IsCancel(err) && !errors.Is(stopped, sandbox.ErrDeadline) {
			err = errors.New(place(failure.Location) + failure.Message)
		} else if stopped != nil {
			err = stopped
		}
	}()
	return run(meter)
}

// foldedCache puts the values that were computed at load before one evaluation's own.
type foldedCache struct {
	topdown.VirtualCache
	folded topdown.VirtualCache
	// depth counts the enclosing with modifiers, under which any value may differ.
	depth int
}

func (c *foldedCache) Push() {
	c.depth++
	c.VirtualCache.Push()
}

func (c *foldedCache) Pop() {
	c.depth--
	c.VirtualCache.Pop()
}

func (c *foldedCache) Get(ref ast.Ref) (value *ast.Term, undefined bool) {
	if c.depth == 0 {
		if value, undefined = c.folded.Get(ref); value != nil || undefined {
			return value, undefined
		}
	}
	return c.VirtualCache.Get(ref)
}
