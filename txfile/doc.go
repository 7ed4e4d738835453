// Package txfile reads and writes Satchel's transaction files: streamed, typed
// by column, compressed and sealed. It knows no database. docs/file-format.md
// specifies the bytes.
//
// To write a file, pass the result of [Seal] to [NewEncoder], and give the encoder each [Change].
// To read one, pass the stream from [Open] to [Read].
package txfile

// To read the code, start at change.go and header.go, which have the types. Then, from the outside in:
//
//	seal.go, segment.go   a file's header, and the two kinds of file
//	clear.go, chunk.go    the part before the encryption, and the encryption
//	encoder.go, read.go   a stream of changes as a series of blocks
//	blockwriter.go        a block by shapes and columns; blockreader.go undoes it
//	form.go, source.go    a value as an integer, or as the same as an earlier one
//	series.go, pack.go    lists of integers, in the bits of bits.go
