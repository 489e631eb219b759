package rpc

import (
	"maps"
	"testing"
)

func TestPricesAreReadFromAListAndFromTheState(t *testing.T) {
	const priced, free = `{"provider":"a","id":"b/c","cost":{"input":3,"output":15,"cacheRead":0.3}}`, `{"provider":"a","id":"free","cost":{"input":0}}`
	known := map[string]Price{"a/b/c": {Input: 3, Output: 15, CacheRead: 0.3}}
	for _, c := range []struct {
		data     string
		prices   map[string]Price
		unpriced string
	}{
		{`{"models":[` + priced + `,` + free + `]}`, known, ""},
		{`{"model":` + priced + `}`, known, ""},
		{`{"model":` + free + `}`, nil, "a/free"},
		{`{"model":{"provider":"a","id":"auto","cost":{"input":-1000000,"output":-1000000}}}`, nil, "a/auto"},
		{`{"model":{"provider":"a","id":"router","api":"pi-virtual"}}`, nil, ""},
		{`{}`, nil, ""},
	} {
		response := Parse([]byte(`{"type":"response","success":true,"data":` + c.data + `}`)).(Response)
		if !maps.Equal(response.Prices(), c.prices) || response.Unpriced() != c.unpriced {
			t.Errorf("%s gives %v and %q; want %v and %q", c.data, response.Prices(), response.Unpriced(), c.prices, c.unpriced)
		}
	}
}
