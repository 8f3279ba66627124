package conversation

import "github.com/shopspring/decimal"

// Amount is the part of a Usage that a budget can cap.
type Amount struct {
	Cost   decimal.Decimal `json:"cost,omitzero"`
	Tokens int64           `json:"tokens,omitempty"`
}

// Amount returns the cost and the tokens.
func (u Usage) Amount() Amount { return Amount{Cost: u.Cost, Tokens: u.Tokens()} }

// Plus returns the sum.
func (a Amount) Plus(b Amount) Amount {
	return Amount{Cost: a.Cost.Add(b.Cost), Tokens: a.Tokens + b.Tokens}
}

// Beyond returns by how much each part exceeds b's, which is zero for a part that does not.
func (a Amount) Beyond(b Amount) Amount {
	return Amount{Cost: decimal.Max(a.Cost.Sub(b.Cost), decimal.Zero), Tokens: max(a.Tokens-b.Tokens, 0)}
}

// IsZero reports whether both parts are.
func (a Amount) IsZero() bool { return a.Cost.IsZero() && a.Tokens == 0 }

// Equal reports whether both parts are.
func (a Amount) Equal(b Amount) bool { return a.Cost.Equal(b.Cost) && a.Tokens == b.Tokens }

// Most returns the most that u can cost, whichever part of its input is read from a cache or written to one.
func (p Price) Most(u Usage) decimal.Decimal {
	dearest := Price{Input: decimal.Max(p.Input, p.CachedInput, p.CacheWrite), Output: p.Output}
	return dearest.Of(Usage{Input: u.Input, Output: u.Output})
}
