package postgres

// Lease lets a test shorten it.
var Lease = &lease

// LongestStatement likewise.
var LongestStatement = &longestStatement
