package gitproxy

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
)

const (
	lfsType = "application/vnd.git-lfs+json"
	// maxBatch bounds a request for objects, and its answer. Git-lfs asks for 100 at a time.
	maxBatch     = 2 << 20
	batchPath    = "objects/batch"
	transferPath = "transfer"
	ticketHeader = "Pi-Operator-Ticket"
)

// actionMethods has the method of each action that a batch can call for.
var actionMethods = map[string]string{"download": http.MethodGet, "upload": http.MethodPut, "verify": http.MethodPost}

// batch is a request for objects, or its answer. Only these fields are passed on, either way.
type batch struct {
	Operation string `json:"operation,omitempty"`
	Ref       *struct {
		Name string `json:"name"`
	} `json:"ref,omitempty"`
	HashAlgorithm string      `json:"hash_algo,omitempty"`
	Objects       []lfsObject `json:"objects"`
}

type lfsObject struct {
	ID   string `json:"oid"`
	Size int64  `json:"size"`
	// Authenticated tells that the actions need no credential beyond their own.
	Authenticated bool              `json:"authenticated,omitempty"`
	Actions       map[string]target `json:"actions,omitempty"`
	Error         *struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	} `json:"error,omitempty"`
}

func (p *proxy) serveLFS(r *http.Request, server host, repo repository, asked string) (reply, error) {
	switch asked {
	case batchPath:
		return p.batch(r, server, repo)
	case transferPath:
		return p.transfer(r)
	default:
		// Git-lfs takes this status for a server that has no locks, and goes on.
		return reply{}, refuse(http.StatusNotImplemented, "this session can't use Git LFS locks")
	}
}

func (p *proxy) batch(r *http.Request, server host, repo repository) (reply, error) {
	var asked batch
	if err := json.NewDecoder(io.LimitReader(r.Body, maxBatch)).Decode(&asked); err != nil {
		return reply{}, refuse(http.StatusBadRequest, "the request is not a batch of at most %d bytes: %v", maxBatch, err)
	}
	if asked.Operation != "download" {
		if err := p.checkWritable(repo); err != nil {
			return reply{}, err
		}
		// It becomes a word of a command on the host.
		asked.Operation = "upload"
	}
	lfs, err := server.lfs(r.Context(), repo.path, asked.Operation)
	if err != nil {
		return reply{}, err
	}
	lfs.URL = strings.TrimRight(lfs.URL, "/") + "/" + batchPath
	request, err := json.Marshal(asked)
	if err != nil {
		return reply{}, err
	}
	answer, err := p.send(r.Context(), http.MethodPost, lfs, lfsHeader(), payloadOf(request))
	if err != nil {
		return reply{}, err
	}
	defer answer.Close()
	var answered batch
	if err := json.NewDecoder(io.LimitReader(answer, maxBatch)).Decode(&answered); err != nil {
		return reply{}, fmt.Errorf("the host's answer is not a batch of at most %d bytes: %w", maxBatch, err)
	}
	transferURL := "http://" + r.Host + strings.TrimSuffix(r.URL.EscapedPath(), batchPath) + transferPath
	for i := range answered.Objects {
		p.replaceActions(&answered.Objects[i], lfs, transferURL)
	}
	text, err := json.Marshal(answered)
	return replyOf(text, lfsType), err
}

// replaceActions puts a ticket in place of each action, whose headers often hold the very credential that lfs was sent.
func (p *proxy) replaceActions(object *lfsObject, lfs target, transferURL string) {
	credential := lfs.authorization()
	for name, action := range object.Actions {
		if !object.Authenticated && action.authorization() == "" && sameServer(action.URL, lfs.URL) {
			header := map[string]string{}
			maps.Copy(header, action.Header)
			header["Authorization"] = credential
			action.Header = header
		}
		sealed := p.tickets.issue(ticket{Method: actionMethods[name], To: action})
		object.Actions[name] = target{URL: transferURL, Header: map[string]string{ticketHeader: sealed}}
	}
	object.Authenticated = true
	if object.Error != nil {
		object.Error.Message = hideCredential(object.Error.Message, credential)
	}
}

func lfsHeader() http.Header { return http.Header{"Content-Type": {lfsType}, "Accept": {lfsType}} }

func (t target) authorization() string { return t.header().Get("Authorization") }

func (p *proxy) transfer(r *http.Request) (reply, error) {
	held, ok := p.tickets.read(r.Header.Get(ticketHeader))
	if !ok || held.Method != r.Method {
		return reply{}, refuse(http.StatusForbidden, "the ticket for this object is no longer valid; try again")
	}
	header := http.Header{}
	switch r.Method {
	case http.MethodPut:
		header.Set("Content-Type", "application/octet-stream")
	case http.MethodPost:
		header = lfsHeader()
	}
	return p.send(r.Context(), held.Method, held.To, header, payload{r.Body, r.ContentLength})
}

// ticket is one action that the host has offered.
type ticket struct {
	Method string
	To     target
}

// ticketCipher encrypts tickets with a key that lives as long as the process, so that it need keep none of them.
type ticketCipher struct{ cipher.AEAD }

func newTicketCipher() ticketCipher {
	key := make([]byte, 32)
	_, _ = rand.Read(key)
	// Neither fails for a key of this length.
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return ticketCipher{aead}
}

func (o ticketCipher) issue(t ticket) string {
	text, _ := json.Marshal(t) // Strings always marshal.
	return base64.RawURLEncoding.EncodeToString(o.Seal(nil, nil, text, nil))
}

func (o ticketCipher) read(sealed string) (ticket, bool) {
	var t ticket
	data, err := base64.RawURLEncoding.DecodeString(sealed)
	if err != nil {
		return t, false
	}
	text, err := o.Open(nil, nil, data, nil)
	ok := err == nil && json.Unmarshal(text, &t) == nil
	return t, ok
}
