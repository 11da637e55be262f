package core

import (
	"github.com/berth-scheduler/berth/host/internal/provision"
	"github.com/berth-scheduler/berth/host/internal/sizing"
	"github.com/berth-scheduler/berth/plugins/identity"
	oldestfirst "github.com/berth-scheduler/berth/plugins/oldest-first"
	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/wire"
)

// suppliers are the strategies that say what a pool's hosts hold, and which go.
type suppliers struct {
	excess         provision.ExcessHosts
	excessName     string
	calculator     sizing.Calculator
	calculatorName string
}

// local asks a strategy that is compiled in.
type local[Req, Ans any] struct {
	role     *wire.Protocol[Req, Ans]
	strategy wire.Local
}

func (l local[Req, Ans]) Ask(req *Req) (answer Ans, err error) {
	l.role.Ask(&l.strategy, req, &answer)
	return answer, nil
}

var builtinSuppliers = suppliers{
	local[sdk.ExcessRequest, []int]{wire.ExcessHosts, wire.Local{Strategy: oldestfirst.New()}}, oldestfirst.Definition.Name,
	local[sdk.SizeRequest, [][]int64]{wire.ResourceCalculator, wire.Local{Strategy: identity.New()}}, identity.Definition.Name,
}

// SetExcessHosts replaces a pool's excess-hosts from the next pass on.
func (c *Core) SetExcessHosts(poolName string, excess provision.ExcessHosts, name string) {
	if p := c.pool(poolName); p != nil {
		p.supply.excess, p.supply.excessName, p.supply.settling = excess, name, p.supplied()
	}
}

// SetCalculator replaces a pool's resource-calculator. Call it again when one comes back into service.
func (c *Core) SetCalculator(poolName string, calculator sizing.Calculator, name string) {
	if p := c.pool(poolName); p != nil {
		p.supply.calculator, p.supply.calculatorName = calculator, name
		c.wantHosts(p)
	}
}
