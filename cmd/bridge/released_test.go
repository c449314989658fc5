package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// interfaceOf returns a line for each command under cmd, and for each of its flags.
func interfaceOf(cmd *cobra.Command) (lines []string) {
	if cmd.Hidden {
		return nil
	}
	lines = append(lines, cmd.CommandPath())
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, cmd.CommandPath()+" --"+f.Name+" "+f.Value.Type())
		if f.Shorthand != "" {
			lines = append(lines, cmd.CommandPath()+" -"+f.Shorthand+" is --"+f.Name)
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, interfaceOf(sub)...)
	}
	return lines
}

func TestEveryReleasedCommandAndFlagStillExists(t *testing.T) {
	released, err := os.ReadFile("../../released/commands.txt")
	if err != nil || len(released) == 0 {
		t.Fatal("there is no list of the released commands:", err)
	}
	now := interfaceOf(documented())
	for line := range strings.Lines(string(released)) {
		if !slices.Contains(now, strings.TrimSpace(line)) {
			t.Errorf("this was released, and is gone: %s", line)
		}
	}
}
