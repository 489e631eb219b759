package gitproxy

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/pi-operator/pi-operator/internal/gitremote"
)

const (
	maxRedirects = 5
	// Some hosts serve git's protocol only to an agent whose name starts like this.
	userAgent = "git/2 (pi-operator)"
	// maxBuffered is the size up to which git itself sends a request with its length, which some servers need.
	maxBuffered = 1 << 20
)

// target is a URL with the headers, a credential among them, that are for its server alone.
type target struct {
	URL    string            `json:"href"`
	Header map[string]string `json:"header,omitempty"`
}

func (t target) header() http.Header {
	header := http.Header{}
	for name, value := range t.Header {
		header.Set(name, value)
	}
	return header
}

// httpHost reaches the repositories over HTTP, with a password.
type httpHost struct {
	*proxy
	authorization string
}

// path is where the host last said that the repository is.
func (h *httpHost) path(repo string) string {
	if moved, ok := h.moved.Load(repo); ok {
		return moved.(string)
	}
	return strings.TrimRight(repo, "/")
}

func (h *httpHost) target(path string) target {
	address := url.URL{Scheme: h.remote.Scheme, Host: h.remote.Authority(), Path: path}
	return target{URL: address.String(), Header: map[string]string{"Authorization": h.authorization}}
}

func protocolHeader(protocol string) http.Header {
	if protocol == "" {
		return http.Header{}
	}
	return http.Header{"Git-Protocol": {protocol}}
}

func (h *httpHost) advertise(ctx context.Context, repo, service, protocol string) (reply, error) {
	to := h.target(strings.TrimRight(repo, "/") + "/" + infoRefs)
	to.URL += "?service=" + service
	answer, err := h.send(ctx, http.MethodGet, to, protocolHeader(protocol), payload{})
	if err != nil {
		return reply{}, err
	}
	// As git does, the requests that follow go where this one was led.
	if path, ok := strings.CutSuffix(answer.path, "/"+infoRefs); ok {
		h.moved.Store(repo, path)
	}
	return answer, nil
}

func (h *httpHost) call(ctx context.Context, repo, service, protocol string, body payload) (reply, error) {
	header := protocolHeader(protocol)
	header.Set("Content-Type", "application/x-"+service+"-request")
	header.Set("Accept", resultType(service))
	return h.send(ctx, http.MethodPost, h.target(h.path(repo)+"/"+service), header, body)
}

func resultType(service string) string { return "application/x-" + service + "-result" }

// file reads from a server that serves a repository as plain files.
func (h *httpHost) file(ctx context.Context, repo, name string) (reply, error) {
	return h.send(ctx, http.MethodGet, h.target(h.path(repo)+"/"+name), http.Header{}, payload{})
}

func (h *httpHost) lfs(_ context.Context, repo, _ string) (target, error) {
	return h.target(strings.TrimSuffix(h.path(repo), ".git") + ".git/info/lfs"), nil
}

// send returns a reply only for a success. It follows redirects within the target's server, and leaves the others
// to git.
func (p *proxy) send(ctx context.Context, method string, to target, header http.Header, body payload) (reply, error) {
	if body.length == 0 {
		body.Reader = nil
	}
	request, err := http.NewRequestWithContext(ctx, method, to.URL, body.Reader)
	if err != nil {
		return reply{}, errors.New("the host named a URL that is not valid")
	}
	request.ContentLength = body.length
	request.Header = header
	header.Set("User-Agent", userAgent)
	maps.Copy(header, to.header())
	client := http.Client{Transport: p.transport, CheckRedirect: followWithinServer}
	response, err := client.Do(request)
	if err != nil {
		// The error is a url.Error, whose own text has the URL, which may be signed.
		return reply{}, fmt.Errorf("reach %s: %w", request.URL.Host, errors.Unwrap(err))
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return reply{}, failure(response)
	}
	return reply{ReadCloser: response.Body, contentType: response.Header.Get("Content-Type"), path: response.Request.URL.Path}, nil
}

func followWithinServer(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	if len(earlier) > maxRedirects || next.Method != first.Method || !sameServer(next.URL.String(), first.URL.String()) {
		return http.ErrUseLastResponse
	}
	return nil
}

func sameServer(a, b string) bool {
	first, validFirst := gitremote.Parse(a)
	second, validSecond := gitremote.Parse(b)
	return validFirst && validSecond && first.SameServer(second)
}

func failure(response *http.Response) error {
	if location, err := response.Location(); err == nil && response.StatusCode < http.StatusBadRequest {
		location.User = nil
		return &redirect{to: location}
	}
	status, server := response.StatusCode, response.Request.URL.Host
	message := fmt.Sprintf("%s answered %d %s", server, status, http.StatusText(status))
	// Git would answer this status by asking for a password.
	if status == http.StatusUnauthorized {
		status = http.StatusForbidden
		message = fmt.Sprintf("Authentication failed: %s refused the repository's Secret", server)
	}
	if words := hostMessage(response); words != "" {
		message += ": " + hideCredential(words, response.Request.Header.Get("Authorization"))
	}
	return &refusal{status: status, message: message}
}

// hostMessage returns what git or git-lfs would have shown of an error.
func hostMessage(response *http.Response) string {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	switch kind {
	case "text/plain":
		return readMessage(response.Body)
	case lfsType, "application/json":
		var answer struct{ Message string }
		_ = json.Unmarshal([]byte(readMessage(response.Body)), &answer)
		return answer.Message
	default:
		return ""
	}
}

// hideCredential is for a host that repeats what it was sent.
func hideCredential(text, authorization string) string {
	request := http.Request{Header: http.Header{"Authorization": {authorization}}}
	_, password, _ := request.BasicAuth()
	_, token, _ := strings.Cut(authorization, " ")
	for _, secret := range []string{token, password} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}

// uncompressed returns the body of a fetch's request, which git compresses unless it is short or very long.
func uncompressed(r *http.Request) (payload, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return payload{r.Body, r.ContentLength}, nil
	}
	body, err := gzip.NewReader(r.Body)
	if err != nil {
		return payload{}, refuse(http.StatusBadRequest, "read the request: %v", err)
	}
	start, err := io.ReadAll(io.LimitReader(body, maxBuffered))
	if err != nil {
		return payload{}, refuse(http.StatusBadRequest, "read the request: %v", err)
	}
	if len(start) < maxBuffered {
		return payloadOf(start), nil
	}
	return payload{io.MultiReader(bytes.NewReader(start), body), -1}, nil
}

func payloadOf(data []byte) payload { return payload{bytes.NewReader(data), int64(len(data))} }

func replyOf(data []byte, contentType string) reply {
	return reply{ReadCloser: io.NopCloser(bytes.NewReader(data)), contentType: contentType}
}
