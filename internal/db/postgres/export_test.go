package postgres

// Lease lets a test shorten the lease of the hub's lock.
var Lease = &lease

// LongestStatement lets a test shorten the time limit of the user's SQL.
var LongestStatement = &longestStatement
