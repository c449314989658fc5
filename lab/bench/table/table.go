// Package table measures commands, and prints the benchmarks' Markdown tables.
package table

import (
	"fmt"
	"strings"
)

// Heading starts a table.
func Heading(columns ...string) {
	fmt.Printf("\n| %s |\n%s|\n", strings.Join(columns, " | "), strings.Repeat("|---", len(columns)))
}

// Target prints a row that compares a figure with its upper bound.
func Target(what string, got, most float64) { verdict(what, got, most, got <= most) }

// Below is Target for a bound that the figure must not reach.
func Below(what string, got, bound float64) { verdict(what, got, bound, got < bound) }

func verdict(what string, got, bound float64, met bool) {
	fmt.Printf("| %s | %.3g | %.3g | %s |\n", what, got, bound, Verdict(met))
}

// Verdict returns the cell that says whether a target is met.
func Verdict(met bool) string { return map[bool]string{true: "met", false: "**missed**"}[met] }
