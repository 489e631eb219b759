//go:build linux

package main

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/pi-operator/pi-operator/hack/bench/internal/measure"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
	bt "github.com/pi-operator/pi-operator/test/bridgetest"
	"github.com/pi-operator/pi-operator/test/mockmodel"
)

const (
	benchKey     = "sk-bench-0123456789abcdef0123456789abcdef"
	largeRequest = 30_000_000
)

var keysGroups = []measure.Group{{Name: "keys, memory", Sample: sampleKeysMemory}}

// startKeys gives a session a proxy that holds the key of the mock model at url.
func startKeys(b *bt.Bridge, url string, flags ...string) *bt.Keys {
	models := strings.Replace(mockmodel.ModelsJSON(url+mockmodel.KeyPath(benchKey)), `"none"`, `"`+benchKey+`"`, 1)
	return b.StartKeys(providers.Input{Files: map[string][]byte{providers.ModelsFile: []byte(models)}}, flags...)
}

// sampleKeysMemory uses TLS, since the system's authorities take memory too.
func sampleKeysMemory(r *measure.Run) {
	model := httptest.NewTLSServer(mockmodel.New())
	defer model.Close()
	authority := filepath.Join(r.TempDir(), "ca.crt")
	bt.Must(r, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: model.Certificate().Raw}), 0o600))
	keys := startKeys(bt.New(r, bt.Options{Pod: true}), model.URL, "--ca-file", authority)
	r.Add("idle, MiB", measure.Memory(r, keys.Process.PID(), "VmRSS"))
	local := "http://" + keys.Address + providers.PathPrefix + "https/mock/" + model.Listener.Addr().String() + mockmodel.KeyPath(benchKey) + "/v1/chat/completions"
	body := fmt.Sprintf(`{"model": "mock", "messages": [{"role": "user", "content": "%s %s"}]}`, floodTurn, strings.Repeat("x", largeRequest))
	request := measure.Must(http.NewRequest(http.MethodPost, local, strings.NewReader(body)))(r)
	request.Header.Set("Authorization", "Bearer pi-operator-holds-models.json-mock")
	reply, err := http.DefaultClient.Do(request)
	bt.Must(r, err)
	defer reply.Body.Close()
	measure.Must(io.Copy(io.Discard, reply.Body))(r)
	bt.Equal(r, "the status", reply.StatusCode, http.StatusOK)
	r.Add("peak with a 30 MB request, MiB", measure.Memory(r, keys.Process.PID(), "VmHWM"))
	r.Add("of which the program's file, MiB", measure.Memory(r, keys.Process.PID(), "RssFile"))
}
