// Package berth holds the source that `berth plugin new` copies into a project.
// It lies at the root because a package can embed only the files below it.
//
// To run a scheduler inside a program, import package host. To write a strategy,
// import package sdk.
package berth

import "embed"

// Source holds the SDKs and the shipped strategies, at their paths in this module.
//
//go:embed go.mod go.sum LICENSE plugins/*/*.go sdk/*.go sdk/*/*.go
//go:embed sdk/rust/Cargo.toml sdk/rust/src sdk/assemblyscript/*.ts
var Source embed.FS
