package control

import (
	"context"
	"io"
	"net/http"

	"github.com/warrenmq/warren/broker/admin"
)

const (
	// BackupRoute answers GET with a backup file. Only the file's own trailer shows that it is whole.
	BackupRoute = "/api/warren/backup"
	// SkipDownParameter, in BackupRoute's query, sets [admin.BackupOptions.SkipDown].
	SkipDownParameter = "skip_down"
	// RestoreRoute takes a POST of a backup file, with its Content-Length, and answers with a Restore.
	RestoreRoute = "/api/warren/restore"
)

// Restore is a backup that is on every disk in sync.
type Restore struct {
	admin.Backup
	// Epoch ends with the restore. The active of any later one serves it.
	Epoch uint64 `json:"epoch"`
}

// Backup returns the file as the active writes it. The caller must check and close it.
func (c *Client) Backup(ctx context.Context, options admin.BackupOptions) (io.ReadCloser, error) {
	route := BackupRoute
	if options.SkipDown {
		route += "?" + SkipDownParameter
	}
	response, err := c.send(ctx, http.MethodGet, route, nil, 0)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// Restore sends a file of so many bytes to a blank cluster.
func (c *Client) Restore(ctx context.Context, file io.Reader, bytes int64) (done Restore, err error) {
	response, err := c.send(ctx, http.MethodPost, RestoreRoute, file, bytes)
	if err != nil {
		return done, err
	}
	err = decode(response, &done)
	return done, err
}
