package sdk

import "slices"

// SortedPlaces returns the places of items in the order of compare. Equal items keep their order.
func SortedPlaces[T any](items []T, compare func(a, b *T) int) []int {
	places := make([]int, len(items))
	for i := range places {
		places[i] = i
	}
	slices.SortStableFunc(places, func(a, b int) int { return compare(&items[a], &items[b]) })
	return places
}

// Best returns the place of the highest score, the first among equals, or 0 if there is none.
func Best(scores []Score) int {
	best := 0
	for i := range scores {
		if scores[i].Value > scores[best].Value {
			best = i
		}
	}
	return best
}
