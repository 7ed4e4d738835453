// Package layout has only tests, which hold the shape of the project: what may
// import what, and what stands at its top level.
package layout
