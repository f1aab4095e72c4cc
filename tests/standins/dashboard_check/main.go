// Checks dashboards against the types that Grafana generates from its own schema, and prints what does not fit.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

// The library may return an empty list of faults as an error.
func faults(err error) error {
	if err != nil && err.Error() == "" {
		return nil
	}
	return err
}

func check(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var board dashboard.Dashboard
	return errors.Join(faults(board.UnmarshalJSONStrict(text)), faults(board.Validate()))
}

func main() {
	plugins.RegisterDefaultPlugins()
	for _, path := range os.Args[1:] {
		if err := check(path); err != nil {
			fmt.Printf("%s: %v\n", path, err)
		}
	}
}
