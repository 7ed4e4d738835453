package comms

import "io"

// meter keeps an exchange's Traffic, and reports its Progress.
type meter struct {
	Traffic
	report func(Progress) // may be nil
	files  map[string]Progress
	sum    Progress
}

func (m *meter) bytesMoved() int64 { return m.BytesSent + m.BytesReceived }

// setProgress notes that done bytes of a file of that size are across.
func (m *meter) setProgress(name string, done, size int64) {
	if m.report == nil {
		return
	}
	if m.files == nil {
		m.files = map[string]Progress{}
	}
	was := m.files[name]
	m.files[name] = Progress{Done: done, Total: size}
	m.sum.Done += done - was.Done
	m.sum.Total += size - was.Total
	m.report(m.sum)
}

// reader reports the progress of a file from offset on, and adds what is read to count.
func (m *meter) reader(name string, size, offset int64, content io.Reader, count *int64) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := content.Read(p)
		if n > 0 {
			offset += int64(n)
			*count += int64(n)
			m.setProgress(name, offset, size)
		}
		return n, err
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
