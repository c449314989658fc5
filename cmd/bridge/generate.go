package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"bridge/internal/site/config"
	"bridge/internal/system/systemd"
)

// newGenerateCommand is for the Makefile, and is no part of the interface.
func newGenerateCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "generate", Short: "Write the files that are made from the program itself", Hidden: true}
	cmd.AddCommand(&cobra.Command{
		Use:   "reference",
		Short: "Print docs/commands.md",
		Args:  arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(a.stdout, reference())
			return err
		},
	}, &cobra.Command{
		Use:   "package DIR BINARY SAMPLE",
		Short: "Write units, man pages and completions into DIR",
		Args:  arguments(3, 3),
		RunE:  func(_ *cobra.Command, args []string) error { return writePackage(args[0], args[1], args[2]) },
	})
	return cmd
}

// documented returns a fresh tree of commands, with those that cobra adds.
func documented() *cobra.Command {
	root := newRootCommand(&app{stdout: io.Discard, stderr: io.Discard})
	root.DisableAutoGenTag = true
	root.InitDefaultCompletionCmd()
	return root
}

// reference returns the help of every command as one Markdown page.
func reference() string {
	var page strings.Builder
	root := documented()
	fmt.Fprintf(&page, "# Commands\n\n<!-- Generated from the help by `make docs`. -->\n\n```text\n%s\n```\n\nEvery command takes:\n\n```text\n%s```\n",
		root.Long, root.PersistentFlags().FlagUsages())
	var all []*cobra.Command
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n| %s | |\n|---|---|\n", strings.TrimSuffix(group.Title, ":"))
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && cmd.IsAvailableCommand() {
				fmt.Fprintf(&page, "| [`%s`](#bridge-%[1]s) | %s |\n", cmd.Name(), cmd.Short)
				all = append(all, cmd)
			}
		}
	}
	for _, cmd := range all {
		describe(&page, cmd)
	}
	return page.String()
}

// describe keeps the help in a code block, since it is not written as Markdown.
func describe(w io.Writer, cmd *cobra.Command) {
	fmt.Fprintf(w, "\n## %s\n\n%s.\n\n```text\n%s\n", cmd.CommandPath(), cmd.Short, cmd.UseLine())
	for _, part := range [][2]string{{"", cmd.Long}, {"Flags:\n", cmd.NonInheritedFlags().FlagUsages()}, {"Examples:\n", cmd.Example}} {
		if part[1] != "" {
			fmt.Fprintf(w, "\n%s%s\n", part[0], strings.TrimRight(part[1], "\n"))
		}
	}
	fmt.Fprintln(w, "```")
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			describe(w, sub)
		}
	}
}

// writePackage writes what is installed beside the binary. The timer has the
// schedule of the sample bridge.yaml.
func writePackage(dir, binary, sampleFile string) error {
	sample, err := config.Load(sampleFile)
	if err != nil {
		return err
	}
	units, err := systemd.Units(systemd.Options{Binary: binary, Config: config.DefaultFile, Schedule: sample.Schedule})
	if err != nil {
		return err
	}
	if _, err := systemd.Install(filepath.Join(dir, "systemd"), units); err != nil {
		return err
	}
	root := documented()
	return errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(dir, "bridge.bash"), true),
		root.GenZshCompletionFile(filepath.Join(dir, "bridge.zsh")),
		root.GenFishCompletionFile(filepath.Join(dir, "bridge.fish"), true),
		writeManPages(filepath.Join(dir, "man")),
	)
}

// writeManPages writes section 1, since iproute2 has bridge(8).
func writeManPages(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root := documented()
	escapeHelp(root)
	return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "bridge " + buildVersion(), Manual: "bridge"}, dir)
}

// escapeHelp keeps patterns and names such as web* and log_dir as they are
// written, since cobra reads the help as Markdown.
func escapeHelp(cmd *cobra.Command) {
	cmd.Long = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`).Replace(cmd.Long)
	cmd.Use = strings.NewReplacer("[", `\[`).Replace(cmd.Use)
	for _, sub := range cmd.Commands() {
		escapeHelp(sub)
	}
}
