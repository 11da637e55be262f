package document

import (
	"bytes"
	"regexp"
	"strconv"

	"github.com/berth-scheduler/berth/host/internal/tree"
)

var (
	yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	// slashComment is text to YAML, so the error comes some lines on.
	slashComment  = regexp.MustCompile(`^\s*//`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

type slip struct {
	pattern *regexp.Regexp
	advice  string
}

// slips are the usual causes of the parser's errors, which name none of them.
var slips = []slip{
	{regexp.MustCompile(`^ *\t\s*[^\s#]`), "a tab indents this line; use spaces"},
	{regexp.MustCompile(`(^ *|[:-])\x{a0}`), "a non-breaking space stands for a space"},
	{regexp.MustCompile(`[\x01-\x08\x0b\x0c\x0e-\x1f\x7f]`), "the line holds a control character"},
	{regexp.MustCompile(`(^|[\s{,])\*\s*:`), `write the key * in quotes: "*"`},
	{slashComment, "a comment begins with #, and JSON has none"},
	{regexp.MustCompile("^```"), "remove the Markdown fence"},
}

func (p *piece) syntaxProblem(err error) error {
	parts := yamlError.FindStringSubmatch(err.Error())
	reported, _ := strconv.Atoi(parts[1])
	suspects := slips
	if anchor := unknownAnchor.FindStringSubmatch(parts[2]); anchor != nil {
		suspects = []slip{{regexp.MustCompile(regexp.QuoteMeta("*" + anchor[1])), parts[2]}}
	}
	// The parser's line may be one off. It gives none for the first line, and for some errors.
	line := 0
	for content := range bytes.Lines(p.text) {
		if line++; reported > 0 && (line > reported+1 || line < reported-1 && !slashComment.Match(content)) {
			continue
		}
		for _, suspect := range suspects {
			if suspect.pattern.Match(content) {
				return tree.Problem{Line: p.linesBefore + line, Message: "invalid YAML: " + suspect.advice}
			}
		}
	}
	return tree.Problem{Line: p.linesBefore + max(reported, 1), Message: "invalid YAML: " + parts[2]}
}
