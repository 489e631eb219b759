package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

const (
	maxRefusalBytes = 64 << 10
	// A page may consist of one entry of 256 MiB.
	maxAnswerBytes = 257 << 20
)

// request is one HTTP call. Its body is either value, as JSON, or stream.
type request struct {
	method string
	path   string
	query  url.Values
	value  any
	stream io.Reader
	// lasting is set if the answer goes on for as long as the bridge runs.
	lasting bool
}

func get(path string, query ...any) request {
	return request{method: http.MethodGet, path: path, query: queryOf(query)}
}

func post(path string, value any) request {
	return request{method: http.MethodPost, path: path, value: value}
}

// queryOf takes names and values in turn, and leaves out zero values.
func queryOf(pairs []any) url.Values {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if !reflect.ValueOf(pairs[i+1]).IsZero() {
			query.Set(fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1]))
		}
	}
	return query
}

// open makes the call and returns the body of a successful answer.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	to, err := c.target()
	if err != nil {
		return nil, err
	}
	body, contentType := r.stream, "application/octet-stream"
	if r.value != nil {
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(r.value); err != nil {
			return nil, err
		}
		body, contentType = &encoded, "application/json"
	}
	call, err := http.NewRequestWithContext(ctx, r.method, to.base+r.path, body)
	if err != nil {
		return nil, err
	}
	call.URL.RawQuery = c.queryFor(r).Encode()
	if body != nil {
		call.Header.Set("Content-Type", contentType)
	}
	if to.token != "" {
		call.Header.Set("Authorization", "Bearer "+to.token)
	}
	do := c.http.Do
	if r.lasting {
		do = c.doAlone
	}
	answer, err := do(call)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode/100 != 2 {
		defer answer.Body.Close()
		return nil, refusalIn(answer)
	}
	return answer.Body, nil
}

// queryFor names the writer that a change comes from.
func (c *Client) queryFor(r request) url.Values {
	generation := c.generation.Load()
	if r.method == http.MethodGet || generation == 0 {
		return r.query
	}
	query := queryOf([]any{protocol.QueryGeneration, generation})
	maps.Copy(query, r.query)
	return query
}

// refusalIn gives a *protocol.Error only for the bridge's own words. A proxy's 404 must not pass
// for CodeNotFound, which tells a caller that a prompt has not run.
func refusalIn(answer *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(answer.Body, maxRefusalBytes))
	refusal := new(protocol.Error)
	if json.Unmarshal(body, refusal) == nil && refusal.Code != "" {
		return refusal
	}
	return fmt.Errorf("HTTP status %d, and not from a bridge: %.200q", answer.StatusCode, bytes.TrimSpace(body))
}

func fetch[T any](ctx context.Context, c *Client, r request) (*T, error) {
	body, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	value := new(T)
	data, err := io.ReadAll(http.MaxBytesReader(nil, body, maxAnswerBytes))
	if err == nil {
		err = json.Unmarshal(data, value)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the answer to %s %s: %w", r.method, r.path, err)
	}
	return value, nil
}
