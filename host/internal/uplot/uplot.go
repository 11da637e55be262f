// Package uplot holds the chart library uPlot, as its npm package has it.
// .ci/check-javascript names the version, and compares the files.
package uplot

import _ "embed" // for the files

// JS defines the global uPlot.
//
//go:embed uPlot.iife.min.js
var JS string

// CSS lays out its charts.
//
//go:embed uPlot.min.css
var CSS string

// Licence goes with every copy.
//
//go:embed LICENSE
var Licence string
