package importer

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/tree"
)

const gigabyte = 1e9 * api.One

// sizeColumns give the resources of a flavor. A column's name says its unit.
var sizeColumns = []struct {
	name, resource string
	unit           api.Quantity
}{
	{"vcpu", api.CPU, api.One},
	{"memory_mib", api.Memory, api.Mi}, {"memory_gib", api.Memory, api.Gi}, {"memory_gb", api.Memory, gigabyte},
	{"disk_gib", api.Disk, api.Gi}, {"disk_gb", api.Disk, gigabyte},
}

const priceColumn = "price_usd_hour"

func flavorColumns() columns {
	want := columns{[]string{"name", "vcpu"}, []string{"gpus", "max_pods", "arch", priceColumn}}
	for _, column := range sizeColumns {
		want.optional = append(want.optional, column.name)
	}
	return want
}

// Flavors imports a catalogue of instance types, with a flavor for each row.
func Flavors(catalogue Input) (trace Trace, err error) {
	seen, want := lines{}, flavorColumns()
	var unpriced, unread []string
	err = readTable(catalogue, want, func(r *row) {
		if len(seen) == 0 {
			unread = r.otherColumns(want)
		}
		flavor := r.flavor()
		if flavor.Price == nil {
			unpriced = append(unpriced, flavor.Name)
		}
		if trace.Entries = append(trace.Entries, r.entry(flavor, seen)); len(seen) > api.MaxFlavors {
			r.failf("the catalogue has more than %d flavors, the most that Berth keeps", api.MaxFlavors)
		}
	})
	switch {
	case err != nil:
		return Trace{}, err
	case len(trace.Entries) == 0:
		return Trace{}, api.ErrInvalid.Errorf("%s: the catalogue has no flavors", catalogue.Name)
	case len(unread) > 0:
		trace.Notes = append(trace.Notes, "these columns are not read: "+strings.Join(unread, ", "))
	}
	if len(unpriced) > 0 {
		trace.Notes = append(trace.Notes, fmt.Sprintf("no %s for %d of %d flavors, such as %s: those are never bought",
			priceColumn, len(unpriced), len(trace.Entries), unpriced[0]))
	}
	return trace, nil
}

func (r *row) otherColumns(want columns) (others []string) {
	for name := range r.places {
		if name != "" && !slices.Contains(want.required, name) && !slices.Contains(want.optional, name) {
			others = append(others, name)
		}
	}
	slices.Sort(others)
	return others
}

func (r *row) flavor() *api.Flavor {
	flavor := &api.Flavor{Kind: api.KindFlavor, Name: r.text("name"), Size: r.flavorSize()}
	if r.given("gpus") {
		if gpus := r.whole("gpus", api.MaxDevices); gpus > 0 {
			flavor.Size[api.GPU] = api.Quantity(gpus) * api.One
		}
	}
	if r.given("max_pods") {
		flavor.Slots = int(r.whole("max_pods", math.MaxInt32))
	}
	if r.given("arch") {
		flavor.Labels = api.Labels{"arch": r.text("arch")}
	}
	if r.given(priceColumn) {
		flavor.Price = new(r.decimal(priceColumn, strings.TrimSpace(strings.Trim(r.text(priceColumn), "$")), api.MaxPrice))
	}
	return flavor
}

// flavorSize takes each resource from the first column that has it.
func (r *row) flavorSize() api.Resources {
	size := api.Resources{}
	for _, column := range sizeColumns {
		if size[column.resource] > 0 || !r.given(column.name) {
			continue
		}
		var amount float64
		if most := int64(8 * api.Pi / column.unit); column.unit == api.Mi {
			amount = float64(r.whole(column.name, most))
		} else {
			amount = r.decimal(column.name, r.text(column.name), float64(most))
		}
		if amount > 0 {
			whole, fraction := math.Modf(amount)
			size[column.resource] = api.Quantity(whole)*column.unit + api.Quantity(math.Round(fraction*float64(column.unit)))
		}
	}
	if size[api.CPU] == 0 {
		r.failf("vcpu must be above 0")
	}
	if size[api.Memory] == 0 {
		r.failf("the row gives no memory: it needs memory_mib, memory_gib or memory_gb above 0")
	}
	return size
}

// given reports whether a cell has more than a mark for a missing value.
func (r *row) given(column string) bool {
	return !slices.Contains([]string{"", "-", "na", "n/a", "#n/a", "null", "none", "nan"}, strings.ToLower(r.text(column)))
}

var (
	plainDecimal = regexp.MustCompile(`^\+?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$`)
	// groupedDecimal has thousands separators, and then the other mark before its decimals.
	groupedDecimal = regexp.MustCompile(`^([1-9]\d{0,2}(?:[\p{Zs}'’_,]\d{3})+)\.(\d+)$|^([1-9]\d{0,2}(?:[\p{Zs}'’_.]\d{3})+),(\d+)$`)
)

// decimal reads a number from 0 to most, with a point or a comma before its decimals.
// Prices often have three decimals, so in that column only a comma in a comma-separated file is doubted.
func (r *row) decimal(column, text string, most float64) float64 {
	plain := strings.Replace(text, ",", ".", 1)
	if parts := groupedDecimal.FindStringSubmatch(text); parts != nil {
		plain = nonDigits.ReplaceAllString(parts[1]+parts[3], "") + "." + parts[2] + parts[4]
	} else if grouped.MatchString(text) {
		plain = nonDigits.ReplaceAllString(text, "")
	}
	number, err := strconv.ParseFloat(plain, 64)
	switch comma := strings.Contains(text, ","); {
	case ambiguous.MatchString(text) && (comma && r.commas || !r.commas && column != priceColumn):
		r.failf("%s: %s is ambiguous; save the file with commas between cells, decimal points and no thousands separators", column, tree.Quote(text))
	case err != nil || !plainDecimal.MatchString(plain):
		r.failf("%s: expected a number from 0, found %s", column, tree.Quote(text))
	case number > most:
		r.failf("%s: %s is out of range: it must be from 0 to %.0f", column, text, most)
	default:
		return number
	}
	return 0
}
