package rules

import (
	"fmt"
	"strings"

	"github.com/xrash/smetrics"
)

// Nearest returns the known word that is fewest edits from word, whatever its
// case, or "" if none is known.
func Nearest(word string, known []string) string {
	nearest, _ := closest(word, known)
	return nearest
}

// closest returns the known word that is fewest edits from word, and that number of edits.
func closest(word string, known []string) (nearest string, edits int) {
	head := func(s string) string { return strings.ToLower(s[:min(len(s), 64)]) }
	for i, candidate := range known {
		distance := smetrics.WagnerFischer(head(word), head(candidate), 1, 1, 2)
		if i == 0 || distance < edits {
			nearest = candidate
			edits = distance
		}
	}
	return nearest, edits
}

// Suggest returns the remedy for a word that is not among the known ones.
func Suggest(word string, known []string) string {
	nearest, edits := closest(word, known)
	switch {
	case len(known) == 0:
		return "there are none to choose from, so remove it"
	case 2*edits <= len(word)+len(nearest) || len(known) == 1:
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(known) > 20:
		return fmt.Sprintf("check its spelling: the nearest is %q", nearest)
	}
	return fmt.Sprintf("the nearest is %q, of %s", nearest, strings.Join(known, ", "))
}
