package importer

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/host/api"
)

// The prefixes of the columns that fill a map.
const (
	sizePrefix     = "size."
	labelPrefix    = "labels."
	selectorPrefix = "selector."
)

// headingWords gives the column for each usual heading.
var headingWords = invert(map[string][]string{
	"name":                  {"name", "host", "hostname", "host_name", "node", "node_name", "machine", "server", "job", "job_name", "job_id"},
	"kind":                  {"kind"},
	"pool":                  {"pool"},
	"count":                 {"count", "replicas", "tasks", "quantity", "qty"},
	"labels":                {"labels"},
	"selector":              {"selector"},
	"owner":                 {"owner", "user"},
	"priority":              {"priority"},
	"gang":                  {"gang"},
	"max_per_host":          {"max_per_host"},
	"grace":                 {"grace"},
	"duration":              {"duration", "runtime", "run_time", "elapsed"},
	"at":                    {"at", "arrival", "arrival_time", "submit", "submitted", "submit_time"},
	sizePrefix + api.CPU:    {"cpu", "cpus", "core", "cores", "vcpu", "vcpus", "cpu_count", "num_cpu", "num_cpus", "ncpus"},
	sizePrefix + api.Memory: {"memory", "mem", "ram"},
	sizePrefix + api.GPU:    {"gpu", "gpus", "gpu_count", "num_gpu", "num_gpus", "ngpus"},
	sizePrefix + api.Disk:   {"disk", "storage"},
})

var mapPrefixes = invert(map[string][]string{
	sizePrefix: {"size", "capacity", "resource", "resources"}, labelPrefix: {"label", "labels"}, selectorPrefix: {"selector"},
})

var (
	countUnits = invert(map[api.Quantity][]string{api.One: {"core", "cores", "vcpu", "vcpus", "devices"}, api.Milli: {"m", "milli", "millicores"}})
	byteUnits  = invert(map[api.Quantity][]string{
		api.One: {"b", "bytes"}, api.Ki: {"ki", "kib"}, api.Mi: {"mi", "mib"}, api.Gi: {"gi", "gib"}, api.Ti: {"ti", "tib"},
		1e3 * api.One: {"kb"}, 1e6 * api.One: {"mb"}, gigabyte: {"gb"}, 1e12 * api.One: {"tb"},
	})
	timeUnits = invert(map[api.Duration][]string{
		millisecond: {"ms"}, second: {"s", "sec", "secs", "second", "seconds"}, api.Duration(time.Minute): {"m", "min", "mins", "minute", "minutes"},
		api.Duration(time.Hour): {"h", "hr", "hrs", "hour", "hours"}, day: {"d", "day", "days"},
	})
)

const day = api.Duration(24 * time.Hour)

func invert[V comparable](words map[V][]string) map[string]V {
	meanings := map[string]V{}
	for meaning, spellings := range words {
		for _, spelling := range spellings {
			meanings[spelling] = meaning
		}
	}
	return meanings
}

// heading is what the top of a column says.
type heading struct {
	column string
	// The unit of its bare numbers is 0 if it names none.
	amountUnit api.Quantity
	timeUnit   api.Duration
	// guessed is a label only because it is nothing else.
	guessed bool
}

var prefixed = regexp.MustCompile(`^(\pL+)\s*[.:]\s*(\S.*)$`)

// unitSuffixed splits off the last word, or a unit of bytes that is joined on, as in MemoryGiB.
var unitSuffixed = regexp.MustCompile(`^(.+?)(?:_([^_]+)|([kmgt]i?b))$`)

func readHeading(text string) heading {
	if parts := prefixed.FindStringSubmatch(text); parts != nil {
		if prefix := mapPrefixes[strings.ToLower(parts[1])]; prefix != "" {
			if h := readHeading(parts[2]); prefix == sizePrefix && strings.HasPrefix(h.column, sizePrefix) {
				return h
			}
			return heading{column: prefix + parts[2]}
		}
	}
	words := columnName(text)
	if column := headingWords[words]; column != "" || words == "" {
		return heading{column: column}
	}
	if parts := unitSuffixed.FindStringSubmatch(words); parts != nil {
		h, unit := heading{column: headingWords[strings.TrimSuffix(parts[1], "_in")]}, parts[2]+parts[3]
		switch {
		case h.column == sizePrefix+api.GPU && headingWords[unit] == sizePrefix+api.CPU:
			// A GPU's cores are no count of GPUs.
		case inBytes(h.column):
			h.amountUnit = byteUnits[unit]
		case strings.HasPrefix(h.column, sizePrefix):
			h.amountUnit = countUnits[unit]
		case slices.Contains([]string{"at", "duration", "grace"}, h.column):
			h.timeUnit = timeUnits[unit]
		}
		if h.amountUnit != 0 || h.timeUnit != 0 {
			return h
		}
	}
	return heading{column: labelPrefix + words, guessed: true}
}

func inBytes(column string) bool {
	return column == sizePrefix+api.Memory || column == sizePrefix+api.Disk
}
