package hubdb

// LongestStatement lets a test shorten it.
var LongestStatement = &longestStatement
