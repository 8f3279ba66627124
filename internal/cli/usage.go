package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"parley.dev/parley/client"
	"parley.dev/parley/internal/cli/spend"
)

const (
	formatCSV format = "csv"
	// maxSinceDays is far more than the ledger keeps.
	maxSinceDays = 3650
)

func (a *app) usage() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Print what the namespace has spent, and the budgets that apply",
		Long: `Print what the namespace has spent, from the ledger, and the budgets that apply to you.

The ledger counts whole days in UTC, and includes sessions that were deleted. CSV has the sums alone,
with no total and no budgets.`,
		Example: `  kubectl parley usage --by user --since 7d
  kubectl parley usage --by model --since 2026-01-01 -o csv > models.csv`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	by := spend.ByUser
	since, _ := parseSince("30d", time.Now()) // it is well-formed
	addChoice(cmd, "by", "", "sum for each `user|agent|model|day` (default: user)", &by, spend.Groupings)
	addChoice(cmd, "output", "o", "print the result as `json|yaml|csv`", &a.output, []format{formatJSON, formatYAML, formatCSV})
	cmd.Flags().Func("since", "the first `day`, as a date, or as a number of days that includes today (default: 30d)",
		func(text string) (err error) {
			since, err = parseSince(text, time.Now())
			return err
		})
	completeFlag(cmd, "since", cobra.NoFileCompletions)
	return a.verb(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		records, err := c.Usage(ctx, since)
		if err != nil {
			return err
		}
		report, err := spend.Sum(records, by, since)
		if err != nil {
			return err
		}
		if a.output == formatCSV {
			return report.WriteCSV(a.out)
		}
		if report.Budgets, err = a.allowances(ctx, c); err != nil {
			return err
		}
		if a.output != "" {
			return printValue(a, report)
		}
		return a.printUsage(report, c.Namespace())
	})
}

func (a *app) allowances(ctx context.Context, c *client.Client) ([]spend.Allowance, error) {
	budgets, err := c.Budgets(ctx)
	if err != nil {
		return nil, err
	}
	caller, err := c.WhoAmI(ctx)
	return spend.Allowances(budgets.Items, caller), err
}

func (a *app) printUsage(report *spend.Report, namespace string) error {
	var rows [][]string
	if len(report.Rows) == 0 {
		a.note("Nothing was spent in namespace %s since %s.", namespace, report.Since)
	} else {
		rows = report.Table()
	}
	if len(rows) > 0 && len(report.Budgets) > 0 {
		// A row with no cells also ends the columns of the table above it.
		rows = append(rows, nil)
	}
	rows = append(rows, spend.AllowanceTable(report.Budgets)...)
	for i := range rows {
		rows[i] = cells(rows[i]...)
	}
	if report.Total.Estimated {
		a.note("Some tokens were estimated, because a provider did not report them.")
	}
	return printTable(a.out, rows)
}

// parseSince returns the start of the first UTC day of a report.
func parseSince(text string, now time.Time) (time.Time, error) {
	today := now.UTC().Truncate(24 * time.Hour)
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		if day.After(today) {
			return time.Time{}, errors.New("that day has not begun in UTC")
		}
		return day, nil
	}
	number, isDays := strings.CutSuffix(text, "d")
	days, err := strconv.Atoi(number)
	if !isDays || err != nil || days < 1 || days > maxSinceDays {
		return time.Time{}, fmt.Errorf("the ledger counts whole days: use 1d to %dd, or a date such as 2026-01-31", maxSinceDays)
	}
	return today.AddDate(0, 0, 1-days), nil
}

// addChoice adds a flag that takes one of a few words.
func addChoice[Word ~string](cmd *cobra.Command, name, shorthand, usage string, value *Word, choices []Word) {
	var words []string
	for _, choice := range choices {
		words = append(words, string(choice))
	}
	cmd.Flags().FuncP(name, shorthand, usage, func(word string) error {
		if !slices.Contains(words, word) {
			return fmt.Errorf("use one of %s", strings.Join(words, ", "))
		}
		*value = Word(word)
		return nil
	})
	completeFlag(cmd, name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}
