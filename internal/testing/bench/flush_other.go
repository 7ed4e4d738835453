//go:build !unix

package main

func flush() {}
