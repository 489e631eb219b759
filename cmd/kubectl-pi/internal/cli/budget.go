package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pi-operator/pi-operator/api/v1alpha1"
	"github.com/pi-operator/pi-operator/bridge-sidecar/protocol"
)

// The bounds of a cost, in dollars, as the API has them.
const minCost, maxCost = 1e-6, 1e9

// addLimitFlags adds PREFIX-tokens and PREFIX-cost. Neither takes 0, which the API would read as no limit.
func addLimitFlags(flags *pflag.FlagSet, limit *v1alpha1.Limit, prefix, effect string) {
	flags.Func(prefix+"-tokens", effect+" at `COUNT` tokens, such as 500k or 2M", func(text string) (err error) {
		limit.Tokens, err = parseTokens(text)
		return err
	})
	flags.Func(prefix+"-cost", effect+" at a cost of `DOLLARS`, such as 2.50", func(text string) (err error) {
		limit.Cost, err = parseCost(text)
		return err
	})
}

func parseTokens(text string) (int64, error) {
	quantity, err := resource.ParseQuantity(text)
	count := quantity.Value()
	if err != nil || quantity.CmpInt64(count) != 0 || count < 1 || count > protocol.MaxLimit {
		return 0, errors.New("must be a whole number from 1, such as 80000, 500k or 2M")
	}
	return count, nil
}

func parseCost(text string) (float64, error) {
	dollars, err := strconv.ParseFloat(strings.TrimPrefix(text, "$"), 64)
	if err == nil && dollars >= minCost && dollars <= maxCost {
		return dollars, nil
	}
	return 0, errors.New("must be from 0.000001 to 1000000000 dollars, such as 2.50")
}
