package compat

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// plainWriters returns the MiB a second that each of so many writers reaches, when
// all they do is overwrite a file of their own a MiB at a time, with fdatasync after each.
func plainWriters(b *testing.B, writers int) float64 {
	const fileMiB = 64
	piece, dir := make([]byte, 1<<20), b.TempDir()
	_, _ = rand.Read(piece)
	var group errgroup.Group
	rates := make([]float64, writers)
	for i := range writers {
		group.Go(func() error {
			file, err := os.Create(filepath.Join(dir, strconv.Itoa(i)))
			if err != nil {
				return err
			}
			defer file.Close()
			var began time.Time
			for written := 0; written <= fileMiB || time.Since(began) < *measuredFor; written++ {
				if written == fileMiB { // the file has stopped growing
					began = time.Now()
				}
				if _, err := file.WriteAt(piece, int64(written%fileMiB)<<20); err != nil {
					return err
				}
				if err := unix.Fdatasync(int(file.Fd())); err != nil {
					return err
				}
				rates[i] = float64(written+1-fileMiB) / time.Since(began).Seconds()
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	return median(rates)
}
