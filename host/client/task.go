package client

import (
	"context"
	"fmt"
	"net/url"
	"strconv"

	"github.com/berth-scheduler/berth/host/api"
)

// Log implements api.Service.
func (c *Client) Log(ctx context.Context, q api.LogQuery) (api.LogChunk, error) {
	if err := api.CheckName(q.Job); err != nil {
		return api.LogChunk{}, api.ErrInvalid.Errorf("job: %v", err)
	}
	query := params{"attempt": q.Attempt, "offset": q.Offset, "wait": q.Wait}
	if q.Tail != nil {
		if *q.Tail < 0 {
			return api.LogChunk{}, api.ErrInvalid.Errorf("tail: must not be negative")
		}
		query["tail"] = strconv.Itoa(*q.Tail)
	}
	return get[api.LogChunk](ctx, c, fmt.Sprintf("/v1/tasks/%s/%d/log", url.PathEscape(q.Job), q.Index), query)
}

// Checkpoint implements api.Service.
func (c *Client) Checkpoint(ctx context.Context, checkpoint api.TaskCheckpoint) error {
	_, err := send[nothing](ctx, c, post("/v1/tasks/checkpoint", nil), checkpoint)
	return err
}
