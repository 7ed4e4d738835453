// Package store is the boundary between a node and its database.
package store
