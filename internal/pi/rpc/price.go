package rpc

import "github.com/tidwall/gjson"

// Price is in US dollars for a million tokens.
type Price struct{ Input, Output, CacheRead, CacheWrite float64 }

// priceOf bounds each figure, as Pi's list has -1 for a price that varies, and JSON has no infinity.
func priceOf(model gjson.Result) Price {
	figure := func(name string) float64 { return min(max(model.Get("cost."+name).Num, 0), 1e9) }
	return Price{Input: figure("input"), Output: figure("output"), CacheRead: figure("cacheRead"), CacheWrite: figure("cacheWrite")}
}

// Prices reads the response to GetAvailableModels or GetState, by "provider/id". It leaves out the models
// with no price.
func (r Response) Prices() map[string]Price {
	prices := map[string]Price{}
	for _, model := range append(r.data.Get("models").Array(), r.data.Get("model")) {
		if price := priceOf(model); price != (Price{}) {
			prices[modelName(model)] = price
		}
	}
	return prices
}

// Unpriced returns, from the response to get_state, the model's name if Pi has no price for it. A virtual
// model needs none, as each of its calls goes to another.
func (r Response) Unpriced() string {
	model := r.data.Get("model")
	if !model.IsObject() || model.Get("api").Str == "pi-virtual" || priceOf(model) != (Price{}) {
		return ""
	}
	return modelName(model)
}
