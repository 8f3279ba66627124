// Command kubectl-parley is the kubectl plugin: kubectl parley.
package main

import (
	"os"

	"parley.dev/parley/internal/cli"
)

func main() {
	os.Exit(cli.Main(cli.UntilSignal(), os.Args, os.Stdin, os.Stdout, os.Stderr))
}
