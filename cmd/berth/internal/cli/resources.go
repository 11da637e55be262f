package cli

import (
	"fmt"
	"strings"

	"github.com/berth-scheduler/berth/host/api"
)

// ParseResources reads amounts written as cpu=8,memory=16Gi.
func ParseResources(text string) (api.Resources, error) {
	resources := api.Resources{}
	for part := range strings.SplitSeq(text, ",") {
		name, amount, found := strings.Cut(part, "=")
		if name = strings.TrimSpace(name); !found || name == "" {
			return nil, fmt.Errorf("%q is not NAME=AMOUNT, as in cpu=8,memory=16Gi", part)
		}
		if _, repeated := resources[name]; repeated {
			return nil, fmt.Errorf("%s is given twice", name)
		}
		var err error
		if resources[name], err = api.ParseAmount(name, amount); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return resources, nil
}
