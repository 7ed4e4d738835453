// Package layout has only tests, which hold the shape of the project: what may
// import what, what stands at its top level, and that the manual's links resolve.
package layout
