// Package policies holds the shipped Rego library and the schemas of the gates' input.
package policies
