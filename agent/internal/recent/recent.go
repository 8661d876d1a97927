// Package recent keeps the end of the daemon's log, for agentctl report. It is in
// memory, which a failed disk does not lose, and in a file, which a crash does not.
package recent

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

const (
	// maxBytes is how much of a log is reported. Up to twice that is kept.
	maxBytes = 512 << 10
	// lastWriteWait keeps a disk that hangs from holding up the daemon's end.
	lastWriteWait = time.Second
)

// Log is an io.Writer that never waits for the disk.
type Log struct {
	news chan struct{}

	mu   sync.Mutex
	text []byte
	// saved is how much of text the file has. At 0 the file is written anew.
	saved int
}

// New returns an empty Log.
func New() *Log { return &Log{news: make(chan struct{}, 1)} }

func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.text = append(l.text, line...); len(l.text) > 2*maxBytes {
		l.text, l.saved = bytes.Clone(lastLines(l.text)), 0
	}
	select {
	case l.news <- struct{}{}:
	default:
	}
	return len(line), nil
}

// String returns the last maxBytes, from the start of a line.
func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(lastLines(l.text))
}

// Keep takes up what an earlier process has left in a file, and copies the log there until ctx ends.
func (l *Log) Keep(ctx context.Context, path string) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		earlier, _ := Tail(path) // there may be none
		l.mu.Lock()
		l.text, l.saved = append([]byte(earlier), l.text...), 0
		l.mu.Unlock()
		for ended := false; !ended; l.save(path) {
			select {
			case <-l.news:
			case <-ctx.Done():
				ended = true
			}
		}
	}()
	<-ctx.Done()
	select {
	case <-done:
	case <-time.After(lastWriteWait):
	}
}

// save leaves it to the next line to try again. Others report a disk that fails.
func (l *Log) save(path string) {
	l.mu.Lock()
	unsaved, mode := l.text[l.saved:], os.O_APPEND
	if l.saved == 0 {
		mode = os.O_TRUNC
	}
	l.saved = len(l.text)
	l.mu.Unlock()

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err == nil {
		_, err = file.Write(unsaved)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.saved = 0
	}
}

// Tail returns the last maxBytes of a file, from the start of a line.
func Tail(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.NewSectionReader(file, max(0, size-maxBytes-1), maxBytes+1))
	return string(lastLines(text)), err
}

// lastLines keeps no part of a line, since half a secret would not be recognised.
func lastLines(text []byte) []byte {
	if len(text) > maxBytes {
		_, text, _ = bytes.Cut(text[len(text)-maxBytes-1:], []byte("\n"))
	}
	return text
}
