package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// Download streams content of a known size from an offset on. If the connection
// breaks, it resumes with a Range request. The stream ends early if the host has fewer bytes.
func (h *Host) Download(ctx context.Context, r Request, offset, size int64) (io.ReadCloser, error) {
	r.download = true
	d := &download{ctx: ctx, host: h, request: r, offset: offset, size: size, retry: h.Retry()}
	if err := d.connect(); err != nil {
		return nil, err
	}
	return d, nil
}

type download struct {
	ctx          context.Context
	host         *Host
	request      Request
	offset, size int64
	retry        *Retry
	body         io.ReadCloser
}

func (d *download) connect() error { return d.retry.Do(d.ctx, d.tryConnect) }

func (d *download) tryConnect() error {
	r := d.request
	if d.offset > 0 {
		r.Header = http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", d.offset, d.size-1)}}
		r.Accept = []int{http.StatusRequestedRangeNotSatisfiable}
	}
	response, err := d.host.try(d.ctx, r)
	if err != nil {
		return err
	}
	var start int64 // a host may ignore the range
	switch response.StatusCode {
	case http.StatusRequestedRangeNotSatisfiable:
		d.body = http.NoBody
		return response.Body.Close()
	case http.StatusPartialContent:
		if _, err := fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-", &start); err != nil || start > d.offset {
			response.Body.Close()
			return fmt.Errorf("%s sent another range than the one asked for", Redact(response.Request.URL))
		}
	}
	if _, err := io.CopyN(io.Discard, response.Body, d.offset-start); err != nil && !errors.Is(err, io.EOF) {
		response.Body.Close()
		return err
	}
	d.body = response.Body
	return nil
}

func (d *download) Read(p []byte) (int, error) {
	for {
		n, err := d.body.Read(p)
		d.offset += int64(n)
		switch {
		case d.offset >= d.size || d.body == http.NoBody:
			return n, io.EOF
		case n > 0:
			d.retry.Progress()
			return n, nil // an error comes again with the next read
		case err == nil:
			continue
		}
		d.body.Close()
		// Without a Content-Length, a broken connection looks like the end of the content. One more request tells which it is.
		if errors.Is(err, io.EOF) {
			if d.retry.failures > 0 {
				return 0, io.EOF
			}
			err = &connectionError{error: io.ErrUnexpectedEOF}
		}
		if err := d.retry.After(d.ctx, err); err != nil {
			return 0, err
		}
		if err := d.connect(); err != nil {
			return 0, err
		}
	}
}

func (d *download) Close() error { return d.body.Close() }
