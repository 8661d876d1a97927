package offline

import (
	"context"
	"io"

	"github.com/warrenmq/warren/broker/admin"
	"github.com/warrenmq/warren/broker/internal/backup"
)

// Check reads a backup to its end, and fails unless it is whole. It calls
// progress, which may be nil, with the messages so far and in all.
func Check(ctx context.Context, file io.Reader, progress func(found, listed uint64)) (admin.Backup, error) {
	r, err := backup.NewReader(file)
	if err != nil {
		return admin.Backup{}, err
	}
	listed := r.Listed()
	return r.Each(func([]byte) error {
		if progress != nil {
			progress(r.Found(), listed)
		}
		return ctx.Err()
	})
}
