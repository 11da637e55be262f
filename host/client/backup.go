package client

import (
	"context"
	"io"
	"net/http"
)

// Backup returns all that the server has stored, as of one moment, for host.Restore. It is for admins.
func (c *Client) Backup(ctx context.Context) ([]byte, error) {
	req := &request{method: http.MethodGet, path: "/v1/backup"}
	resp, err := c.do(ctx, req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	backup, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, c.broken(ctx, req, err)
	}
	return backup, nil
}
