package tree

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

const maxQuoted = 64

func shorten(text string) string {
	if len(text) <= maxQuoted {
		return text
	}
	return strings.ToValidUTF8(text[:maxQuoted], "") + "…"
}

// Quote makes a user's text safe and short enough for a message.
func Quote(text string) string { return strconv.Quote(shorten(text)) }

// Unknown words the error for a name that is none of the known ones.
func Unknown(what, name string, known []string) string {
	typed := strings.ToLower(shorten(name))
	nearest, least := "", 0
	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(typed, strings.ToLower(candidate))
		if nearest == "" || distance < least {
			nearest, least = candidate, distance
		}
	}
	if least <= max(2, len(typed)/3) && least < len(typed)-1 {
		return fmt.Sprintf("unknown %s %s; did you mean %q?", what, Quote(name), nearest)
	}
	return fmt.Sprintf("unknown %s %s; the nearest is %q (known: %s)", what, Quote(name), nearest, strings.Join(known, ", "))
}
