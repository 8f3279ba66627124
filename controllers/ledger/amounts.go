package ledger

import (
	"strings"

	"github.com/shopspring/decimal"
	"k8s.io/utils/ptr"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/protocol/conversation"
)

// parseCost takes what is not a plain decimal as zero. Adding a number with a huge exponent would never end.
func parseCost(text string) decimal.Decimal {
	cost, err := decimal.NewFromString(text)
	if err != nil || strings.ContainsAny(text, "eE-") {
		return decimal.Zero
	}
	return cost
}

// ParseAmount reads an amount of the API.
func ParseAmount(a v1alpha1.Amount) conversation.Amount {
	return conversation.Amount{Cost: parseCost(a.Cost), Tokens: ptr.Deref(a.Tokens, 0)}
}

// FormatAmount is the inverse of ParseAmount.
func FormatAmount(a conversation.Amount) v1alpha1.Amount {
	return v1alpha1.Amount{Cost: a.Cost.String(), Tokens: &a.Tokens}
}

func amountOf(u v1alpha1.Usage) conversation.Amount {
	return conversation.Amount{Cost: parseCost(u.Cost), Tokens: u.TotalTokens}
}

// advance returns total, plus what was spent between two values of one running sum.
func advance(total, from, to v1alpha1.Usage) v1alpha1.Usage {
	total.InputTokens += to.InputTokens - from.InputTokens
	total.CachedInputTokens += to.CachedInputTokens - from.CachedInputTokens
	total.OutputTokens += to.OutputTokens - from.OutputTokens
	total.TotalTokens += to.TotalTokens - from.TotalTokens
	total.ModelCalls += to.ModelCalls - from.ModelCalls
	total.Cost = parseCost(total.Cost).Add(parseCost(to.Cost)).Sub(parseCost(from.Cost)).String()
	total.Estimated = total.Estimated || to.Estimated
	return total
}

// ahead reports whether one value of a running sum is later than another.
func ahead(a, b v1alpha1.Usage) bool {
	return a.ModelCalls > b.ModelCalls || a.TotalTokens > b.TotalTokens
}
