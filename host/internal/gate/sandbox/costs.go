package sandbox

import (
	"math"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// free built-ins build nothing, and cost no more than a comparison does.
var free = strings.Fields(`
	assign eq equal neq lt lte gt gte count type_name startswith endswith object.get
	is_array is_boolean is_null is_number is_object is_set is_string
	internal.member_2 internal.member_3 internal.print internal.test_case print trace
	rego.metadata.chain rego.metadata.rule time.now_ns`)

// linear built-ins take time and memory in proportion to their operands.
var linear = strings.Fields(`
	plus minus mul div rem abs ceil floor round sum product max min sort
	and or intersection union array.concat array.flatten array.reverse array.slice
	bits.and bits.negate bits.or bits.rsh bits.xor
	contains format_int lower upper substring strings.count strings.reverse trim_prefix trim_space trim_suffix
	internal.template_string glob.quote_meta graph.reachable
	object.filter object.keys object.remove object.union object.union_n json.filter json.remove json.marshal
	base64.decode base64.encode base64.is_valid base64url.decode base64url.encode base64url.encode_no_pad
	hex.decode hex.encode urlquery.decode urlquery.encode uri.is_valid uri.parse uuid.parse json.is_valid
	crypto.md5 crypto.sha1 crypto.sha256
	net.cidr_contains net.cidr_intersects net.cidr_is_valid semver.compare semver.is_valid
	time.add_date time.clock time.date time.diff time.format time.weekday
	time.parse_duration_ns time.parse_ns time.parse_rfc3339_ns`)

// estimate bounds the bytes that a call will build or scan.
type estimate func(args []*ast.Term) float64

// amplifying built-ins can cost far more than their operands do. Those that are
// in none of the three lists do not compile.
var amplifying = map[string]estimate{
	"concat":  func(a []*ast.Term) float64 { return length(a[0]) * length(a[1]) },
	"replace": func(a []*ast.Term) float64 { return occurrences(a[0], a[1]) * length(a[2]) },
	"split":   func(a []*ast.Term) float64 { return occurrences(a[0], a[1]) * nodeBytes },
	"sprintf": formatted,
	"strings.replace_n": func(a []*ast.Term) float64 {
		return (length(a[1]) + 1) * float64(len(a[0].String()))
	},
	"strings.any_prefix_match": nodePerByte,
	"strings.any_suffix_match": nodePerByte,
	"json.unmarshal":           nodePerByte,
	"indexof":                  pairwise,
	"indexof_n":                func(a []*ast.Term) float64 { return pairwise(a) + length(a[0])*nodeBytes },
	"trim":                     pairwise,
	"trim_left":                pairwise,
	"trim_right":               pairwise,
	"object.subset":            pairwise,
	"numbers.range":            func(a []*ast.Term) float64 { return span(a) * nodeBytes },
	"numbers.range_step":       func(a []*ast.Term) float64 { return span(a) / max(1, number(a[2])) * nodeBytes },
	"bits.lsh":                 func(a []*ast.Term) float64 { return unless(number(a[1]) > 4*maxDigits) },
	"to_number":                parsedNumber,
	"units.parse":              parsedNumber,
	"units.parse_bytes":        parsedNumber,
	"walk":                     func([]*ast.Term) float64 { return 0 }, // each result is weighed
	"glob.match":               globbed,
	"regex.is_valid":           func(a []*ast.Term) float64 { return instructions(a[0]) },
	"regex.match":              func(a []*ast.Term) float64 { return instructions(a[0]) * (length(a[1]) + 1) },
	"regex.split":              func(a []*ast.Term) float64 { return everyMatch(a[0], a[1]) },
	"regex.find_n":             func(a []*ast.Term) float64 { return everyMatch(a[0], a[1]) },
	"regex.find_all_string_submatch_n": func(a []*ast.Term) float64 {
		return everyMatch(a[0], a[1]) * float64(1+strings.Count(text(a[0]), "("))
	},
	"regex.replace": func(a []*ast.Term) float64 { return everyMatch(a[1], a[0]) + (length(a[0])+1)*length(a[2]) },
}

// maxPattern bounds a regular expression's program, and a glob, because OPA keeps the last hundred.
const maxPattern = 4096

// collection is an array or a set.
type collection interface {
	Len() int
	Iter(func(*ast.Term) error) error
}

// An operand of the wrong type counts as empty; the built-in then refuses it.

func text(t *ast.Term) string {
	s, _ := t.Value.(ast.String)
	return string(s)
}

func number(t *ast.Term) float64 {
	n, _ := t.Value.(ast.Number)
	f, _ := strconv.ParseFloat(string(n), 64)
	return f
}

func length(t *ast.Term) float64 {
	if items, ok := t.Value.(collection); ok {
		return float64(items.Len())
	}
	return float64(len(text(t)))
}

func unless(tooLarge bool) float64 {
	if tooLarge {
		return math.Inf(1)
	}
	return 0
}

func pairwise(a []*ast.Term) float64 { return length(a[0]) * length(a[1]) }

func occurrences(s, part *ast.Term) float64 { return float64(strings.Count(text(s), text(part))) }

func nodePerByte(a []*ast.Term) float64 {
	n := 0
	ast.WalkTerms(ast.ArrayTerm(a...), func(t *ast.Term) bool {
		n += len(text(t))
		return false
	})
	return float64(n) * nodeBytes
}

func parsedNumber(a []*ast.Term) float64 {
	return unless(digits(strings.ReplaceAll(text(a[0]), `"`, "")) > maxDigits)
}

// span is exact, because two huge numbers far apart can be the same float.
func span(a []*ast.Term) float64 {
	from, to, err := twoRationals(a)
	if err != nil {
		return 0
	}
	distance, _ := to.Sub(to, from).Float64()
	return math.Abs(distance)
}

var padding = regexp.MustCompile(`%[^a-zA-Z%]*[0-9*]`)

// formatted allows for widths, and for verbs that repeat an argument.
func formatted(a []*ast.Term) float64 {
	const widest = 1e6 // fmt's own limit
	format, n := text(a[0]), 0.0
	for _, verb := range padding.FindAllString(format, -1) {
		n += widest * float64(strings.Count(verb, "*"))
		for width := range strings.FieldsFuncSeq(verb, notDigit) {
			w, _ := strconv.ParseFloat(width, 64)
			n += w
		}
	}
	if strings.Contains(format, "[") {
		n += float64(strings.Count(format, "%")) * float64(len(a[1].String()))
	}
	return n
}

// instructions bounds the size of a regular expression's program.
func instructions(pattern *ast.Term) float64 {
	n := length(pattern) + 1
	if n <= maxPattern && strings.Contains(text(pattern), "{") {
		if re, err := syntax.Parse(text(pattern), syntax.Perl); err == nil {
			n = unrolled(re)
		}
	}
	return n + unless(n > maxPattern)
}

func unrolled(re *syntax.Regexp) float64 {
	n := 1.0
	if re.Op == syntax.OpLiteral {
		n = float64(len(re.Rune))
	}
	for _, sub := range re.Sub {
		n += unrolled(sub)
	}
	return n * float64(max(1, re.Min, re.Max))
}

// everyMatch allows for a scan to the end from each position.
func everyMatch(pattern, s *ast.Term) float64 {
	n := length(s) + 1
	return n * (nodeBytes + instructions(pattern)*(1+n/64))
}

// globbed allows for each wildcard trying every position, and for every choice among alternatives.
func globbed(a []*ast.Term) float64 {
	pattern, n := text(a[0]), length(a[2])+1
	choices := 1.0
	for _, group := range strings.Split(pattern, "{")[1:] {
		choices *= float64(1 + strings.Count(group, ","))
	}
	return unless(len(pattern) > maxPattern) + choices*n*(length(a[0])+n*float64(max(0, strings.Count(pattern, "*")-1)))
}
