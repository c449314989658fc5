package main

import (
	"errors"

	"bridge/internal/ansible/expr"
	"bridge/internal/code/refs"
)

// A textFlag is a flag whose value is checked as it is given. Each check refuses an empty
// text, since --limit "$unset" must not mean every host, nor --ref "$unset" the live checkout.
type textFlag struct {
	value *string
	check func(string) error
	join  string // if set, the flag may be given only once, and this says how to join two values
}

func (f textFlag) String() string { return *f.value }
func (textFlag) Type() string     { return "string" }

func (f textFlag) Set(text string) error {
	if *f.value != "" && f.join != "" {
		return errors.New("given twice; join " + f.join)
	}
	*f.value = text
	return f.check(text)
}

func notEmpty(problem string) func(string) error {
	return func(text string) error {
		if text == "" {
			return errors.New(problem)
		}
		return nil
	}
}

func refValue(ref *string) textFlag { return textFlag{ref, refs.Check, ""} }

func patternValue(pattern *string) textFlag {
	return textFlag{pattern, notEmpty("the pattern is empty"), "the patterns with a comma"}
}

func whereValue(condition *string) textFlag {
	return textFlag{condition, func(text string) error {
		_, err := expr.ParseCondition(text)
		return err
	}, "the expressions with and"}
}
