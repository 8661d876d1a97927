package mesh

import (
	"net"
	"sync"
)

// batcher sends in one write all that was written during the one before. No timer delays anything.
type batcher struct {
	net.Conn

	mu sync.Mutex
	// filled and emptied are about pending, which takes no more once it has batchBytes.
	filled, emptied sync.Cond
	pending         []byte
	stopped         bool
}

func newBatcher(conn net.Conn) *batcher {
	b := &batcher{Conn: conn}
	b.filled.L, b.emptied.L = &b.mu, &b.mu
	go b.send()
	return b
}

func (b *batcher) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.pending) >= batchBytes && !b.stopped {
		b.emptied.Wait()
	}
	if b.stopped {
		return 0, net.ErrClosed
	}
	b.pending = append(b.pending, p...)
	b.filled.Signal()
	return len(p), nil
}

func (b *batcher) send() {
	defer b.stop()
	for batch := b.take(nil); batch != nil; batch = b.take(batch[:0]) {
		if _, err := b.Conn.Write(batch); err != nil {
			return
		}
	}
}

// take trades an empty buffer for what is pending. It returns nil once the batcher has stopped.
func (b *batcher) take(empty []byte) (batch []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.pending) == 0 && !b.stopped {
		b.filled.Wait()
	}
	if b.stopped {
		return nil
	}
	batch, b.pending = b.pending, empty
	b.emptied.Broadcast()
	return batch
}

// stop drops what is pending, and closes the connection in the background.
func (b *batcher) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.stopped {
		b.stopped = true
		b.filled.Signal()
		b.emptied.Broadcast()
		go b.Conn.Close()
	}
}

func (b *batcher) Close() error {
	b.stop()
	return nil
}
