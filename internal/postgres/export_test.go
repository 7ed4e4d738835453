package postgres

// Lease lets a test shorten it.
var Lease = &lease
