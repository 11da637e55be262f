// Package order holds what the strategies that answer with an order share.
package order

import (
	"slices"

	"github.com/berth-scheduler/berth/sdk"
)

// SortedPlaces returns the places of items in the order of compare. Equal items keep their order.
func SortedPlaces[T any](items []T, compare func(a, b *T) int) []int {
	places := make([]int, len(items))
	for i := range places {
		places[i] = i
	}
	slices.SortStableFunc(places, func(a, b int) int { return compare(&items[a], &items[b]) })
	return places
}

// AboveFloor walks an order of candidates, and returns it without the shared
// hosts that the floor needs.
func AboveFloor(req *sdk.ExcessRequest, order []int) []int {
	released, spare := make([]int, 0, len(order)), req.Shared-req.Floor
	for _, place := range order {
		if req.Candidates[place].Shared {
			if spare <= 0 {
				continue
			}
			spare--
		}
		released = append(released, place)
	}
	return released
}
