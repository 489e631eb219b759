package keys

import (
	"log/slog"
	"strings"
	"sync"

	"github.com/pi-operator/pi-operator/internal/bridge/keys/control"
	"github.com/pi-operator/pi-operator/internal/pi/providers"
)

// A tool can make up names. Calls beyond these limits are counted all the same, under no model's name.
const (
	maxModels    = 256
	maxModelName = 512
)

// meter adds up the tokens of all calls, where the bridge reads them.
type meter struct {
	dir control.Dir
	log *slog.Logger

	mu    sync.Mutex
	usage control.Usage
}

func openMeter(dir control.Dir, log *slog.Logger) (*meter, error) {
	usage, err := dir.Usage()
	if usage.Models == nil {
		usage.Models = map[string]providers.Tokens{}
	}
	return &meter{dir: dir, log: log, usage: usage}, err
}

// used returns the totals alone.
func (m *meter) used() control.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return control.Usage{Tokens: m.usage.Tokens, CostMicros: m.usage.CostMicros}
}

func (m *meter) add(model string, more providers.Tokens, price control.Price) {
	m.mu.Lock()
	defer m.mu.Unlock()
	model = strings.ToValidUTF8(model, "")
	_, known := m.usage.Models[model]
	if !known && (len(m.usage.Models) >= maxModels || len(model) > maxModelName) {
		model = "/"
	}
	before := m.usage.Models[model]
	after := before.Plus(more)
	m.usage.Models[model] = after
	m.usage.Tokens += more.Total()
	// Pricing the sums keeps many small counts from each being rounded away.
	m.usage.CostMicros += price.Micros(after) - price.Micros(before)
	if err := m.dir.SetUsage(m.usage); err != nil {
		m.log.Error("the bridge can't be told of the tokens used", "error", err)
	}
}
