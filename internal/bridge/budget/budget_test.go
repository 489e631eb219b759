package budget

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
	"github.com/pi-operator/pi-operator/internal/bridge/keys/control"
)

type (
	limit = protocol.Limit
	spend = protocol.Spend
)

func TestALimitIsReachedAtItsFigure(t *testing.T) {
	for name, c := range map[string]struct {
		balance  Balance
		code     protocol.Code
		mentions string
	}{
		"no limit":     {balance: Balance{Total: Account{Spent: spend{Tokens: 9e9, CostMicros: 9e9}}, Unpriced: "a/b"}},
		"just below":   {balance: Balance{Total: Account{limit{Tokens: 100, CostMicros: 50}, spend{Tokens: 99, CostMicros: 49}}}},
		"tokens alone": {balance: Balance{Total: Account{Limit: limit{Tokens: 100}}, Unpriced: "a/b"}},
		"total tokens": {
			Balance{Total: Account{limit{Tokens: 100}, spend{Tokens: 100}}}, protocol.CodeBudgetExceeded, "session has spent 100 of its 100 tokens",
		},
		"turn's cost": {
			Balance{Turn: Account{limit{CostMicros: 500_000}, spend{CostMicros: 512_300}}}, protocol.CodeBudgetExceeded, "turn has spent $0.5123 of its $0.50",
		},
		"both": {
			Balance{Total: Account{limit{Tokens: 1}, spend{Tokens: 2}}, Turn: Account{limit{Tokens: 1}, spend{Tokens: 2}}}, protocol.CodeBudgetExceeded, "total budget",
		},
		"no price": {Balance{Turn: Account{Limit: limit{CostMicros: 1}}, Unpriced: "a/b"}, protocol.CodeNoPrice, `"a/b"`},
	} {
		var got protocol.Error
		if refusal := c.balance.Exceeded(); refusal != nil {
			got = *refusal
		}
		if got.Code != c.code || !strings.Contains(got.Message, c.mentions) {
			t.Errorf("%s: got %+v; want %q that mentions %q", name, got, c.code, c.mentions)
		}
	}
}

func TestATurnsOwnLimitOnlyLowers(t *testing.T) {
	for _, c := range [][3]limit{
		{{}, {}, {}},
		{{Tokens: 10}, {Tokens: 20}, {Tokens: 10}},
		{{Tokens: 10, CostMicros: 7}, {Tokens: 5}, {Tokens: 5, CostMicros: 7}},
		{{Tokens: 10}, {CostMicros: 3}, {Tokens: 10, CostMicros: 3}},
	} {
		if got := Lower(c[0], c[1]); got != c[2] {
			t.Errorf("the lower of %+v and %+v is %+v; want %+v", c[0], c[1], got, c[2])
		}
	}
}

func TestTheAllowanceIsWhatTheStricterLimitLeaves(t *testing.T) {
	counted := spend{Tokens: 1000, CostMicros: 2000}
	cheap, dear := control.Price{Input: 1, Output: 9}, control.Price{Input: 5, Output: 6}
	prices := Prices{"a/cheap": cheap, "a/dear": dear}
	limited := Balance{
		Total: Account{limit{Tokens: 100, CostMicros: 900}, spend{Tokens: 70, CostMicros: 100}},
		Turn:  Account{limit{Tokens: 50, CostMicros: 300}, spend{Tokens: 10, CostMicros: 100}},
	}
	for name, c := range map[string]struct {
		balance Balance
		model   string
		want    control.Allowance
	}{
		"no limit":        {Balance{}, "a/cheap", control.Allowance{}},
		"limited":         {limited, "a/cheap", control.Allowance{Tokens: 1030, CostMicros: 2200, DefaultPrice: cheap}},
		"a virtual model": {limited, "a/auto", control.Allowance{Tokens: 1030, CostMicros: 2200, DefaultPrice: control.Price{Input: 5, Output: 9}}},
		"spent":           {Balance{Turn: Account{limit{Tokens: 5}, spend{Tokens: 5}}}, "a/cheap", control.Allowance{Closed: true}},
	} {
		c.want.Message, c.want.Prices = RefusedCall, prices
		if got := c.balance.Allowance(counted, prices, c.model); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v; want %+v", name, got, c.want)
		}
	}
}

// Pi reports its calls late and in any batches. In each pod they all pass through keys, or none does.
func TestTheMeterCountsEachCallOnce(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var meter Meter
		var reported, all spend
		for range 4 {
			meter.Settle(reported)
			throughKeys := random.IntN(3) > 0
			var counted, unreported spend
			for range 20 {
				call := spend{Tokens: 1 + random.Int64N(100), CostMicros: random.Int64N(100)}
				all = Sum(all, call)
				if throughKeys {
					counted = Sum(counted, call)
				}
				if byChild := throughKeys && random.IntN(3) == 0; !byChild {
					unreported = Sum(unreported, call)
				}
				if random.IntN(2) == 0 {
					reported, unreported = Sum(reported, unreported), spend{}
				}
				if bypassed := meter.Update(reported, counted); bypassed && throughKeys {
					t.Fatalf("seed %d: a call through keys was taken for one that bypassed it", seed)
				}
			}
			reported = Sum(reported, unreported)
			meter.Update(reported, counted)
			if got := meter.Total(reported); got != all {
				t.Fatalf("seed %d: the total is %+v; want %+v", seed, got, all)
			}
		}
	}
}

func TestCallsThatBypassKeysDoNotHideAChilds(t *testing.T) {
	var meter Meter
	reported := spend{Tokens: 1000}
	if !meter.Update(reported, spend{}) {
		t.Error("the bypass went unnoticed")
	}
	meter.Update(reported, spend{Tokens: 30})
	if got := meter.Total(reported).Tokens; got != 1030 {
		t.Errorf("the total is %d; want 1030", got)
	}
}
