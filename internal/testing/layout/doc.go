// Package layout has only tests, which hold the shape of the project: its tree, what may import what, where SQL
// and dialects may stand, the style of a step a line, and that the manual's links resolve.
package layout
