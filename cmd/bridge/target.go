package main

import (
	"strconv"

	"github.com/spf13/cobra"
)

// targetFlags adds salt's flags for the type of a target. kind is left empty if none is given.
func targetFlags(cmd *cobra.Command, kind *string) {
	var names []string
	for _, f := range []struct{ name, short, usage string }{
		{"compound", "C", "read PATTERN as a Salt compound target, over the grains that hosts last reported"},
		{"grain", "G", "read PATTERN as GRAIN:GLOB, over the grains that hosts last reported"},
		{"pillar", "I", "read PATTERN as KEY:GLOB, over each host's pillar"},
		{"list", "L", "read PATTERN as names with commas between them"},
		{"pcre", "E", "read PATTERN as a regular expression that matches the start of a name"},
		{"nodegroup", "N", "read PATTERN as a nodegroup of the master's config"},
	} {
		cmd.Flags().VarPF(targetType{f.name, kind}, f.name, f.short, f.usage).NoOptDefVal = "true"
		names = append(names, f.name)
	}
	cmd.MarkFlagsMutuallyExclusive(names...)
}

// A targetType is a switch that chooses its name as the type of a target.
type targetType struct {
	name   string
	chosen *string
}

func (t targetType) Set(text string) error {
	on, err := strconv.ParseBool(text)
	if on {
		*t.chosen = t.name
	}
	return err
}

func (t targetType) String() string { return strconv.FormatBool(*t.chosen == t.name) }
func (targetType) Type() string     { return "bool" }
func (targetType) IsBoolFlag() bool { return true }
