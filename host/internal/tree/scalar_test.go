package tree

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWholeNumbersFitTheirFields(t *testing.T) {
	type numbers struct {
		ID    uint64 `json:"id"`
		Small int32  `json:"small"`
	}
	bind := func(text string) (got numbers, problems []Problem) {
		node, err := ParseJSON([]byte(text))
		require.NoError(t, err)
		problems = Bind(&node, &got)
		return got, problems
	}
	got, problems := bind(`{"id": 18446744073709551615, "small": -2147483648}`)
	assert.Empty(t, problems)
	assert.Equal(t, numbers{math.MaxUint64, math.MinInt32}, got)

	_, problems = bind(`{"id": -1, "small": 2147483648}`)
	require.Len(t, problems, 2)
	assert.EqualError(t, problems[0], `id: expected a whole number from 0, found "-1"`)
	assert.EqualError(t, problems[1], `small: "2147483648" is too large`)
}
