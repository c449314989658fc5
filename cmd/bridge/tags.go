package main

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"bridge/internal/action/puppet"
	"bridge/playbooks"
)

// puppetFlags adds the flags that narrow or trace a run's Puppet plays.
func puppetFlags(cmd *cobra.Command, engine *puppet.Engine) {
	cmd.Flags().Var((*tagsValue)(&engine.Tags), "tags", "apply only the Puppet resources that have one of these `TAGS`, joined with commas")
	cmd.Flags().Var((*tagsValue)(&engine.SkipTags), "skip-tags", "leave out the Puppet resources that have one of these `TAGS`")
	cmd.Flags().BoolVar(&engine.Debug, "debug", false, "put Puppet's debug output in each host's log")
}

// A tagsValue refuses to be empty: --tags "$unset" must not mean everything.
type tagsValue playbooks.Tags

func (t *tagsValue) String() string        { return strings.Join(*t, ",") }
func (t *tagsValue) Type() string          { return "string" }
func (t *tagsValue) Set(list string) error { return (*playbooks.Tags)(t).Add(list) }

// usePuppet gives a run the Puppet engine that holds the command's flags. Tags do
// not narrow other kinds of play, so it warns that those run in full.
func (a *app) usePuppet(o *runOptions, engine puppet.Engine) error {
	o.Engines = maps.Clone(o.Engines)
	o.Engines["puppet"] = engine
	narrowed := len(engine.Tags)+len(engine.SkipTags) > 0
	if !narrowed && !engine.Debug {
		return nil
	}
	if narrowed && o.Changed {
		return errors.New("--changed compares whole applies, and tags make a partial one; leave out one of the two")
	}
	hasPuppet := false
	var whole []string
	for _, book := range o.Playbooks {
		plays, err := book.Plays()
		if err != nil {
			return err
		}
		for _, play := range plays {
			if play.Kind() == "puppet" {
				hasPuppet = true
			} else if !play.ReadOnly {
				whole = append(whole, play.Source)
			}
		}
	}
	if !hasPuppet {
		return errors.New("--tags, --skip-tags and --debug are for Puppet plays, and this run has none; leave them out")
	}
	if narrowed && len(whole) > 0 {
		a.warn(fmt.Sprintf("tags narrow only Puppet plays, and not those at %s", strings.Join(whole, ", ")))
	}
	return nil
}
