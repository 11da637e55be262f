package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAppsSuiteOnASmallFleet(t *testing.T) {
	l, w := testLab(t, ""), newAppWorkload(100, 20)
	results, err := contest(1,
		l.withApps(t.Context(), w, "pack", w.place), l.withApps(t.Context(), w, "spread", w.update), l.withApps(t.Context(), w, "spread", w.repair))
	require.NoError(t, err)
	assert.Equal(t, 2000, results[0][0].done)
	assert.Equal(t, 20, results[1][0].done)
	assert.GreaterOrEqual(t, results[2][0].done, 2*appHosts/2, "two apps each leave half of their hosts")
}
