package txfile

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"io/fs"
)

const (
	chunkSize       = 64 << 10
	sealedChunkSize = chunkSize + 16
)

// chunkCipher seals or opens the chunks of one file, in order.
type chunkCipher struct {
	aead  cipher.AEAD
	count uint64
	nonce [12]byte
}

// newChunkCipher derives the file's key from its whole clear part, which is
// thereby authenticated.
func newChunkCipher(key Key, clearPart []byte) (chunkCipher, error) {
	derived, err := hkdf.Key(sha256.New, key[:], clearPart, "satchel file", 32)
	if err != nil {
		return chunkCipher{}, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return chunkCipher{}, err
	}
	aead, err := cipher.NewGCM(block)
	return chunkCipher{aead: aead}, err
}

func (c *chunkCipher) nextNonce(last bool) []byte {
	binary.LittleEndian.PutUint64(c.nonce[:], c.count)
	c.count++
	if last {
		c.nonce[11] = 1
	}
	return c.nonce[:]
}

// chunkWriter seals what is written to it. Its buffer grows on demand, since a
// hub has thousands of small files open at once.
type chunkWriter struct {
	cipher chunkCipher
	w      io.Writer
	buf    []byte
	err    error
}

func (w *chunkWriter) Write(p []byte) (int, error) {
	done := 0
	for done < len(p) && w.err == nil {
		n := min(len(p)-done, chunkSize-len(w.buf))
		w.buf = append(w.buf, p[done:done+n]...)
		done += n
		if len(w.buf) == chunkSize {
			w.seal(false)
		}
	}
	return done, w.err
}

// Close writes the last chunk, which is the only short one.
func (w *chunkWriter) Close() error {
	if w.err != nil {
		return w.err
	}
	w.seal(true)
	if w.err != nil {
		return w.err
	}
	w.buf = nil
	w.err = fs.ErrClosed
	return nil
}

func (w *chunkWriter) seal(last bool) {
	sealed := w.cipher.aead.Seal(w.buf[:0], w.cipher.nextNonce(last), w.buf, nil)
	_, w.err = w.w.Write(sealed)
	w.buf = sealed[:0]
}

// chunkReader gives out no byte before its chunk is authenticated.
type chunkReader struct {
	cipher chunkCipher
	r      io.Reader
	buf    bytes.Buffer
	plain  []byte
	err    error // what follows plain
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.plain) == 0 && r.err == nil {
		r.err = r.open()
	}
	if len(r.plain) == 0 {
		return 0, r.err
	}
	n := copy(p, r.plain)
	r.plain = r.plain[n:]
	return n, nil
}

// open reads and authenticates the next chunk. After the last one it returns io.EOF.
func (r *chunkReader) open() error {
	r.buf.Reset()
	if _, err := r.buf.ReadFrom(io.LimitReader(r.r, sealedChunkSize)); err != nil {
		return err
	}
	sealed := r.buf.Bytes()
	last := len(sealed) < sealedChunkSize
	plain, err := r.cipher.aead.Open(sealed[:0], r.cipher.nextNonce(last), sealed, nil)
	if err != nil {
		return damaged("the seal does not match")
	}
	r.plain = plain
	if last {
		return io.EOF
	}
	return nil
}
