package client_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/client"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/endpoint"
	"github.com/pi-operator/pi-operator/internal/bridge/managerclient"
)

func serve(t *testing.T, handler http.HandlerFunc) *client.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := client.New(server.URL, "secret", nil)
	check(t, err)
	return c
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestEachCallMakesItsRequest(t *testing.T) {
	t.Parallel()
	requests := make(chan string, 1)
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Authorization") != "Bearer secret" {
			t.Errorf("%s carries no token", r.URL)
		}
		requests <- strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Method, r.RequestURI, body))
		fmt.Fprint(w, "{}")
	})
	made := func(result any, err error) string {
		t.Helper()
		check(t, err)
		if stream, ok := result.(io.Closer); ok {
			check(t, stream.Close())
		}
		return <-requests
	}
	ctx, m := bounded(t), managerclient.Wrap(c)
	for want, got := range map[string]string{
		`GET /v1/state`:                              made(c.State(ctx)),
		`GET /v1/turns?after=2&limit=3`:              made(c.Turns(ctx, 2, 3)),
		`GET /v1/turns/4`:                            made(c.Turn(ctx, 4)),
		`POST /v1/turns {"name":"n","prompt":"<p>"}`: made(c.Submit(ctx, protocol.SubmitRequest{Name: "n", Prompt: "<p>"})),
		`GET /v1/submissions/a%2Fb%3F`:               made(c.Submission(ctx, "a/b?")),
		`GET /v1/submissions/%2E%2E`:                 made(c.Submission(ctx, "..")),
		`POST /v1/abort {"turn":1}`:                  made(c.Abort(ctx, protocol.AbortRequest{Turn: 1})),
		`POST /v1/answer {"dialogId":"d"}`:           made(c.Answer(ctx, protocol.Answer{DialogID: "d"})),
		`POST /v1/fence {}`:                          made(c.Fence(ctx, protocol.FenceRequest{})),
		`POST /v1/revert {"key":"k","turn":0}`:       made(c.Revert(ctx, protocol.Revert{Key: "k"})),
		`POST /v1/release`:                           made(c.Release(ctx)),
		`POST /v1/close`:                             made(c.CloseSession(ctx)),
		`POST /v1/open`:                              made(c.OpenSession(ctx)),
		`POST /v1/archive`:                           made(c.ArchiveSession(ctx)),
		`DELETE /v1/suspend`:                         made(m.CancelSuspend(ctx)),
		`GET /v1/info`:                               made(c.Info(ctx, "")),
		`GET /v1/conversations?after=c`:              made(c.Conversations(ctx, "c", 0)),
		`GET /v1/entries?after=e&conversation=c`:     made(c.Entries(ctx, client.EntriesQuery{Conversation: "c", After: "e"})),
		`GET /v1/timeline?before=e&limit=1`:          made(c.Timeline(ctx, client.TimelineQuery{Before: "e", Limit: 1})),
		`GET /v1/tools?offset=5`:                     made(c.Tools(ctx, client.PageQuery{Offset: 5})),
		`GET /v1/commands`:                           made(c.Commands(ctx, client.PageQuery{})),
		`GET /v1/export?turn=2`:                      made(c.Export(ctx, client.ExportQuery{Turn: 2})),
		`POST /v1/import file`:                       made(c.Import(ctx, strings.NewReader("file"))),
		`GET /v1/fork?workspace=true`:                made(m.Fork(ctx, managerclient.ForkQuery{Workspace: true})),
		`POST /v1/seed bundle`:                       made(m.SeedFrom(ctx, protocol.ForkOrigin{}, strings.NewReader("bundle"))),

		`POST /v1/suspend {"endedTurns":1,"generation":0}`: made(m.Suspend(ctx, protocol.SuspendRequest{EndedTurns: 1})),

		`PUT /v1/settings {"state":"Open","journalMaxBytes":0,"journalWhenFull":""}`: made(m.SetSettings(ctx, protocol.Settings{State: "Open"})),
	} {
		if got != want {
			t.Errorf("got %s; want %s", got, want)
		}
	}
}

func TestOnlyTheBridgesOwnRefusalHasACode(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]protocol.Code{
		`{"code":"not_found","message":"no"}`: protocol.CodeNotFound,
		`{"kind":"Status","code":404}`:        "",
		"404 page not found \x1b[2J":          "",
	} {
		c := serve(t, answering(http.StatusNotFound, body))
		_, callErr := c.Submission(bounded(t), "name")
		_, attachErr := c.Attach(bounded(t), client.AttachOptions{})
		for _, err := range []error{callErr, attachErr} {
			if err == nil || protocol.CodeOf(err) != want || strings.Contains(err.Error(), "\x1b") {
				t.Errorf("%q gave %q", body, err)
			}
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	t.Parallel()
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			t.Error("the client followed")
			return
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	_, callErr := c.State(bounded(t))
	_, attachErr := c.Attach(bounded(t), client.AttachOptions{})
	for _, err := range []error{callErr, attachErr} {
		if !strings.Contains(fmt.Sprint(err), "307") {
			t.Errorf("got %v", err)
		}
	}
}

func TestTheCertificateIsCheckedAgainstTheCAAndTheName(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.StripPrefix("/prefix/v1/state", answering(http.StatusOK, "{}")))
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	forward := client.WithDialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	})
	reach := func(ca []byte, options ...client.Option) error {
		c, err := client.FromSecret(map[string][]byte{"url": []byte("wss://session.test/prefix/v1/attach"), "token": []byte("t"), "ca.crt": ca}, options...)
		check(t, err)
		_, err = c.State(bounded(t))
		return err
	}
	name := func(o *endpoint.Options) { o.ServerName = server.Certificate().DNSNames[0] }
	check(t, reach(ca, forward, name))
	for _, err := range []error{reach(ca, forward), reach(nil, forward, name)} {
		if !strings.Contains(fmt.Sprint(err), "certificate") {
			t.Errorf("got %v", err)
		}
	}
}

func TestUnusableCredentialsAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	failure := func(_ *client.Client, err error) string { return fmt.Sprint(err) }
	tokenOnly := t.TempDir()
	check(t, os.WriteFile(filepath.Join(tokenOnly, "token"), []byte("t"), 0o600))
	for want, got := range map[string]string{
		"has no Service":       failure(client.FromSecret(map[string][]byte{"token": []byte("t")})),
		"spec.access.service":  failure(client.FromSecretDir(tokenOnly)),
		"in the clear":         failure(client.New("ws://session.test", "t", nil)),
		`scheme "ftp"`:         failure(client.New("ftp://session.test", "t", nil)),
		"wss://HOST:PORT":      failure(client.New("session", "t", nil)),
		"no PEM":               failure(client.New("wss://session.test", "t", []byte("junk"))),
		`no key "token"`:       failure(client.FromSecret(map[string][]byte{"url": []byte("wss://session.test")})),
		"the session's Secret": failure(client.FromSecretDir(t.TempDir())),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s; want %q", got, want)
		}
	}
}

func TestASocketIsReachedHoweverLongItsPath(t *testing.T) {
	t.Parallel()
	short, err := os.MkdirTemp("", "pi")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(short) })
	listener, err := net.Listen("unix", filepath.Join(short, protocol.SocketName))
	check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: answering(http.StatusOK, "{}")}}
	server.Start()
	t.Cleanup(server.Close)

	long := filepath.Join(t.TempDir(), strings.Repeat("d", 200))
	c, err := client.FromRunDir(long)
	check(t, err)
	if _, err := c.State(bounded(t)); !strings.Contains(fmt.Sprint(err), long) {
		t.Errorf("the error does not name the socket: %v", err)
	}
	check(t, os.Rename(short, long))
	_, err = c.State(bounded(t))
	check(t, err)
}

func TestAWatchYieldsEachStateAndThenWhyItEnded(t *testing.T) {
	t.Parallel()
	states := `{"lastTurn":1}` + "\n\n" + `{"lastTurn":2,"later":"` + strings.Repeat("x", 1<<16) + `"}` + "\n"
	for ending, want := range map[string]string{
		"":                                   "ended the stream",
		`{"lastTurn":3}`:                     "unexpected EOF",
		`{"code":"unauthorized"}` + "\n":     "unauthorized",
		`{"lastTurn":"not a number"}` + "\n": "cannot unmarshal",
	} {
		var seen []string
		for state, err := range serve(t, answering(http.StatusOK, states+ending)).WatchState(bounded(t)) {
			if err != nil {
				seen = append(seen, err.Error())
			} else {
				seen = append(seen, fmt.Sprint(state.LastTurn))
			}
		}
		if len(seen) != 3 || seen[0] != "1" || seen[1] != "2" || !strings.Contains(seen[2], want) {
			t.Errorf("saw %q; want two states and %q", seen, want)
		}
	}
}

func TestRecordsEndsQuietlyOnlyWhenComplete(t *testing.T) {
	t.Parallel()
	read := func(q client.RecordsQuery, messages ...protocol.Message) (count int, last error) {
		for _, err := range serve(t, answering(http.StatusOK, string(batch(t, messages...))+"\n")).Records(bounded(t), q) {
			if last = err; err == nil {
				count++
			}
		}
		return count, last
	}
	for _, q := range []client.RecordsQuery{{}, {Follow: true, Limit: 2}} {
		if count, err := read(q, record(1), record(2)); count != 2 || err != nil {
			t.Errorf("%+v gave %d records and %v", q, count, err)
		}
	}
	if _, err := read(client.RecordsQuery{Follow: true}, record(1)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a followed stream ended with %v", err)
	}
	if count, err := read(client.RecordsQuery{}, record(1), &protocol.Error{Code: protocol.CodeCursorTrimmed}); count != 1 || protocol.CodeOf(err) != protocol.CodeCursorTrimmed {
		t.Errorf("got %d records and %v", count, err)
	}
}
