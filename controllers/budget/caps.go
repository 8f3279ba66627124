package budget

import (
	"fmt"

	"github.com/shopspring/decimal"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/controllers/ledger"
	"parley.dev/parley/internal/protocol/conversation"
)

type amount = conversation.Amount

// limit is a budget's cap on one part of an amount.
type limit struct {
	// field is the name of the spec's.
	field string
	cap   decimal.Decimal
	of    func(amount) decimal.Decimal
	// set rounds up to what the part can hold.
	set func(*amount, decimal.Decimal)
}

// limitsOf has at least one for a spec that the API server accepts.
func limitsOf(spec *v1alpha1.AgentBudgetSpec) (limits []limit) {
	if spec.Cost != "" {
		limits = append(limits, limit{
			field: "cost", cap: ledger.ParseAmount(v1alpha1.Amount{Cost: spec.Cost}).Cost,
			of:  func(a amount) decimal.Decimal { return a.Cost },
			set: func(a *amount, to decimal.Decimal) { a.Cost = to },
		})
	}
	if spec.Tokens > 0 {
		limits = append(limits, limit{
			field: "tokens", cap: decimal.NewFromInt(spec.Tokens),
			of:  func(a amount) decimal.Decimal { return decimal.NewFromInt(a.Tokens) },
			set: func(a *amount, to decimal.Decimal) { a.Tokens = to.Ceil().IntPart() },
		})
	}
	return limits
}

// used is the part of the cap that an amount takes. A cap of zero is used up from the start.
func (l limit) used(spent amount) float64 {
	if l.cap.IsZero() {
		return 1
	}
	return l.of(spent).Div(l.cap).InexactFloat64()
}

// leftOf has only the parts that the spec caps.
func leftOf(spec *v1alpha1.AgentBudgetSpec, spent amount) v1alpha1.Amount {
	left := ledger.FormatAmount(ledger.ParseAmount(v1alpha1.Amount{Cost: spec.Cost, Tokens: &spec.Tokens}).Beyond(spent))
	if spec.Cost == "" {
		left.Cost = ""
	}
	if spec.Tokens == 0 {
		left.Tokens = nil
	}
	return left
}

// accountOf returns the name under which a spender has a cap.
func accountOf(spec *v1alpha1.AgentBudgetSpec, spender v1alpha1.Spender) string {
	switch spec.Per {
	case v1alpha1.PerUser:
		return spender.User
	case v1alpha1.PerAgent:
		return spender.Agent
	default:
		return ""
	}
}

func describeAccount(spec *v1alpha1.AgentBudgetSpec, account string) string {
	switch {
	case spec.Per == v1alpha1.PerAgent:
		return fmt.Sprintf("agent %q", account)
	case spec.Per != v1alpha1.PerUser:
		return "the namespace"
	case account == "":
		return "turns with no known author"
	}
	return fmt.Sprintf("user %q", account)
}
