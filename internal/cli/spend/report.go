// Package spend sums the ledger and reads the budgets, for kubectl parley usage.
package spend

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"parley.dev/parley/api/v1alpha1"
	"parley.dev/parley/internal/cli/safe"
)

// Grouping is what a report has a row for.
type Grouping string

// The values of Grouping.
const (
	ByUser  Grouping = "user"
	ByAgent Grouping = "agent"
	ByModel Grouping = "model"
	ByDay   Grouping = "day"
)

// Groupings lists them all.
var Groupings = []Grouping{ByUser, ByAgent, ByModel, ByDay}

func (g Grouping) keyOf(record *v1alpha1.AgentUsage) string {
	switch g {
	case ByAgent:
		return record.Agent
	case ByModel:
		return record.Model
	case ByDay:
		return record.Day
	default:
		return record.User
	}
}

// Report is what was spent since a day.
type Report struct {
	Since   string      `json:"since"`
	By      Grouping    `json:"by"`
	Rows    []Row       `json:"rows"`
	Total   Totals      `json:"total"`
	Budgets []Allowance `json:"budgets"`
}

// Row is the sum for one user, Agent, model or day. Key is empty for the turns with no known author.
type Row struct {
	Key string `json:"key"`
	Totals
}

// Totals is a sum of records. Its cost is exact, and is a string in JSON.
type Totals struct {
	ModelCalls        int64           `json:"modelCalls"`
	InputTokens       int64           `json:"inputTokens"`
	CachedInputTokens int64           `json:"cachedInputTokens"`
	OutputTokens      int64           `json:"outputTokens"`
	TotalTokens       int64           `json:"totalTokens"`
	Cost              decimal.Decimal `json:"cost"`
	Estimated         bool            `json:"estimated,omitempty"`
}

func (t *Totals) add(usage *v1alpha1.Usage, cost decimal.Decimal) {
	t.ModelCalls += usage.ModelCalls
	t.InputTokens += usage.InputTokens
	t.CachedInputTokens += usage.CachedInputTokens
	t.OutputTokens += usage.OutputTokens
	t.TotalTokens += usage.TotalTokens
	t.Cost = t.Cost.Add(cost)
	t.Estimated = t.Estimated || usage.Estimated
}

func (t *Totals) cells() (cells []string) {
	for _, count := range []int64{t.ModelCalls, t.InputTokens, t.CachedInputTokens, t.OutputTokens, t.TotalTokens} {
		cells = append(cells, strconv.FormatInt(count, 10))
	}
	return append(cells, t.Cost.String())
}

// Sum adds up records. Days come in their order, and other rows with the highest cost first.
func Sum(records []v1alpha1.AgentUsage, by Grouping, since time.Time) (*Report, error) {
	report := &Report{Since: since.Format(time.DateOnly), By: by, Rows: []Row{}}
	sums := map[string]Totals{}
	for i := range records {
		record := &records[i]
		cost, err := decimal.NewFromString(cmp.Or(record.Usage.Cost, "0"))
		if err != nil {
			return nil, fmt.Errorf("reading the cost of AgentUsage %q: %w", record.Name, err)
		}
		sum := sums[by.keyOf(record)]
		sum.add(&record.Usage, cost)
		sums[by.keyOf(record)] = sum
		report.Total.add(&record.Usage, cost)
	}
	for _, key := range slices.Sorted(maps.Keys(sums)) {
		report.Rows = append(report.Rows, Row{Key: key, Totals: sums[key]})
	}
	if by != ByDay {
		slices.SortStableFunc(report.Rows, func(a, b Row) int { return cmp.Or(b.Cost.Cmp(a.Cost), cmp.Compare(b.TotalTokens, a.TotalTokens)) })
	}
	return report, nil
}

// Table returns a header, the rows and their total.
func (r *Report) Table() [][]string {
	rows := [][]string{{strings.ToUpper(string(r.By)), "CALLS", "INPUT", "CACHED", "OUTPUT", "TOKENS", "COST"}}
	for i := range r.Rows {
		rows = append(rows, append([]string{cmp.Or(r.Rows[i].Key, "(unknown)")}, r.Rows[i].cells()...))
	}
	return append(rows, append([]string{"(total)"}, r.Total.cells()...))
}

// WriteCSV writes a header and the rows.
func (r *Report) WriteCSV(out io.Writer) error {
	lines := []string{string(r.By) + ",modelCalls,inputTokens,cachedInputTokens,outputTokens,totalTokens,cost"}
	for i := range r.Rows {
		key := r.Rows[i].Key
		if r.By != ByDay {
			key = textCell(key)
		}
		lines = append(lines, key+","+strings.Join(r.Rows[i].cells(), ","))
	}
	_, err := io.WriteString(out, strings.Join(lines, "\n")+"\n")
	return err
}

// textCell returns a cell that a spreadsheet takes as text. An apostrophe keeps it from being read as a formula or a number.
// It is always quoted, which encoding/csv cannot do, because a spreadsheet may also split cells at a semicolon or a space.
func textCell(text string) string {
	text = safe.Line(text)
	if first, _ := utf8.DecodeRuneInString(text); text != "" && !unicode.IsLetter(first) {
		text = "'" + text
	}
	return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
}
