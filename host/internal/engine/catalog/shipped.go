package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/plugins"
	"github.com/berth-scheduler/berth/sdk"
)

// Shipped are the strategies that are compiled in, by name.
type Shipped map[string]sdk.Definition

// Ship returns Berth's own strategies together with an embedder's.
func Ship(extra []sdk.Definition) (Shipped, error) {
	shipped := Shipped{}
	for _, def := range slices.Concat(plugins.All(), extra) {
		if def.Name == "" || def.New == nil || !slices.Contains(sdk.Roles(), def.Role) {
			return nil, api.ErrInvalid.Errorf("the compiled-in strategy %q needs a name, a role and a constructor", def.Name)
		}
		if _, taken := shipped[def.Name]; taken {
			return nil, api.ErrInvalid.Errorf("two compiled-in strategies are named %s", def.Name)
		}
		shipped[def.Name] = def
	}
	return shipped, nil
}

// Definitions lists them by name.
func (s Shipped) Definitions() []sdk.Definition {
	return slices.SortedFunc(maps.Values(s), func(a, b sdk.Definition) int { return strings.Compare(a.Name, b.Name) })
}

// Versions has, by name, what each would put into its role.
func (s Shipped) Versions() map[string]api.StrategyVersion {
	versions := make(map[string]api.StrategyVersion, len(s))
	for name, def := range s {
		versions[name] = shippedVersion(def)
	}
	return versions
}

func shippedVersion(def sdk.Definition) api.StrategyVersion {
	return api.StrategyVersion{Name: def.Name, Role: def.Role, Runtime: api.RuntimeBuiltin, Source: def.Name, Version: def.Version}
}

// builtin is what fills a role until something else is chosen.
func builtin(role api.Role) api.StrategyVersion { return shippedVersion(plugins.Default(role)) }

// isShipped reports whether a version needs no Strategy object to go by its name.
func isShipped(v api.StrategyVersion) bool {
	return v.Runtime == api.RuntimeBuiltin && v.Source == v.Name && len(v.Config) == 0
}
