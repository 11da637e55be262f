package importer_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/importer"
)

const catalogue = "name,vcpu,memory_mib,gpus,max_pods,price_usd_hour\nsmall,0.5,1536,0,8,0.025\nlarge,64,1048576,8,234,1.224\nnew,2,8192,,,\n"

func flavors(text string) (objects []api.Object, notes []string, err error) {
	trace, err := importer.Flavors(importer.Input{Name: "types", Reader: strings.NewReader(text)})
	for _, entry := range trace.Entries {
		objects = append(objects, entry.Object)
	}
	return objects, trace.Notes, err
}

func TestACatalogueInAnySpelling(t *testing.T) {
	const kind = api.KindFlavor
	want := []api.Object{
		&api.Flavor{Kind: kind, Name: "small", Size: api.Resources{"cpu": 500, "memory": 1536 * api.Mi}, Slots: 8, Price: new(0.025)},
		&api.Flavor{Kind: kind, Name: "large", Size: api.Resources{"cpu": 64 * api.One, "memory": api.Ti, "gpu": 8 * api.One}, Slots: 234, Price: new(1.224)},
		&api.Flavor{Kind: kind, Name: "new", Size: api.Resources{"cpu": 2 * api.One, "memory": 8 * api.Gi}},
	}
	for name, text := range map[string]string{
		"plain":          catalogue,
		"decimal commas": strings.NewReplacer(",", ";", ".", ",").Replace(catalogue),
		"as displayed":   "Name,vCPU,Memory (GiB),GPUs,Max pods,Price (USD/hour)\nsmall,.5,1.5,0,8,$0.025\nlarge,64,\"1,024.0\",8,234,$1.224\nnew,2,8,-,N/A,n/a\n",
	} {
		got, notes, err := flavors(text)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
		assert.Equal(t, []string{"no price_usd_hour for 1 of 3 flavors, such as new: those are never bought"}, notes, name)
	}
}

func TestACataloguesOtherColumns(t *testing.T) {
	got, notes, err := flavors("name,vcpu,memory_gb,disk_gb,arch,gpu,price_usd_hour\nx,1,4,50,arm64,1,0\n")
	require.NoError(t, err)
	size := api.Resources{"cpu": api.One, "memory": 4e9 * api.One, "disk": 50e9 * api.One}
	assert.Equal(t, []api.Object{&api.Flavor{Kind: api.KindFlavor, Name: "x", Labels: api.Labels{"arch": "arm64"}, Size: size, Price: new(0.0)}}, got)
	assert.Equal(t, []string{"these columns are not read: gpu"}, notes)
}

func TestBadCatalogues(t *testing.T) {
	const header = "name,vcpu,memory_gib,price_usd_hour\n"
	for text, cause := range map[string]string{
		header:                               "types: the catalogue has no flavors",
		"name,vcpu,memory\na,1,4\n":          "types:2: the row gives no memory",
		header + "a,0,4,1\n":                 "vcpu must be above 0",
		header + "a,1,4,-1\n":                `price_usd_hour: expected a number from 0, found "-1"`,
		header + "a,1,4,Inf\n":               "expected a number",
		header + "a,1,1e9,1\n":               "memory_gib: 1e9 is out of range",
		header + "a,1,4,\"1,224\"\n":         "ambiguous",
		"name;vcpu;memory_gib\na;1;1.024\n":  "ambiguous",
		header + "a,1,4,1\nb,1,4,1\na,1,4,1": `types:4: flavor "a" is on line 2 too`,
	} {
		_, _, err := flavors(text)
		assert.ErrorIs(t, err, api.ErrInvalid, cause)
		assert.ErrorContains(t, err, cause)
	}
}
