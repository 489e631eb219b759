package keys

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pi-operator/pi-operator/internal/pi/providers"
)

// minSecret is the length below which hiding a key would garble any message, and protect nothing.
const minSecret = 6

// Redact overwrites the secrets with stars wherever a reply repeats them. It delays only text that may be the start of one.
func Redact(reply *http.Response, secrets []string) {
	strict := newRedactor(secrets, true)
	for _, values := range reply.Header {
		for i, value := range values {
			values[i] = strict.text(value)
		}
	}
	// A model's answer may hold by chance a key that is only a word, and must then arrive unchanged.
	body := newRedactor(secrets, reply.StatusCode >= http.StatusMultipleChoices)
	reply.Body = &redactedBody{source: reply.Body, reply: reply, redactor: body}
	reply.Trailer = nil
}

// redactor holds each secret in the forms that an echo of it takes.
type redactor [][]byte

func newRedactor(secrets []string, wordsToo bool) redactor {
	var r redactor
	for _, secret := range secrets {
		if len(secret) < minSecret || !wordsToo && !providers.Distinctive(secret) {
			continue
		}
		forms := []string{secret, strings.ReplaceAll(secret, "/", `\/`), url.QueryEscape(secret)}
		for _, form := range slices.Compact(forms) {
			r = append(r, []byte(form))
		}
	}
	// One key may be a part of another.
	slices.SortFunc(r, func(a, b []byte) int { return len(b) - len(a) })
	return r
}

func (r redactor) text(text string) string {
	data := []byte(text)
	r.overwrite(data)
	return string(data)
}

// overwrite keeps the length, and so a reply's Content-Length.
func (r redactor) overwrite(data []byte) {
	for _, secret := range r {
		if bytes.Contains(data, secret) {
			stars := bytes.Repeat([]byte("*"), len(secret))
			copy(data, bytes.ReplaceAll(data, secret, stars))
		}
	}
}

// partialMatch returns the length of the longest end of data that is the start of a secret.
func (r redactor) partialMatch(data []byte) int {
	longest := 0
	for _, secret := range r {
		for n := min(len(secret)-1, len(data)); n > longest; n-- {
			if bytes.HasSuffix(data, secret[:n]) {
				longest = n
			}
		}
	}
	return longest
}

type redactedBody struct {
	source   io.ReadCloser
	reply    *http.Response
	redactor redactor
	// The first ready bytes of pending can be handed on.
	pending bytes.Buffer
	ready   int
	err     error
}

func (b *redactedBody) Read(p []byte) (int, error) {
	for b.ready == 0 && b.err == nil && len(p) > 0 {
		var n int
		n, b.err = b.source.Read(p)
		b.pending.Write(p[:n])
		b.redactor.overwrite(b.pending.Bytes())
		b.ready = b.pending.Len()
		if !errors.Is(b.err, io.EOF) {
			b.ready -= b.redactor.partialMatch(b.pending.Bytes())
		}
	}
	if b.ready == 0 {
		return 0, b.err
	}
	n := copy(p, b.pending.Next(min(b.ready, len(p))))
	b.ready -= n
	return n, nil
}

// Close drops the trailers, which the transport adds at the body's end.
func (b *redactedBody) Close() error {
	err := b.source.Close()
	b.reply.Trailer = nil
	return err
}
