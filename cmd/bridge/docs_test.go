package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"bridge/clouds"
	"bridge/internal/launch/layout"
	"bridge/internal/site/config"
	"bridge/internal/yaml11"
	"bridge/inventory"
	"bridge/playbooks"
)

const repository = "../.."

// pages returns the manual's text, by file.
func pages(t *testing.T) map[string]string {
	files, _ := filepath.Glob(repository + "/docs/*.md")
	texts := map[string]string{}
	for _, file := range append(files, repository+"/README.md", repository+"/CHANGELOG.md") {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		texts[file] = string(text)
	}
	return texts
}

func errorOf[T any](_ T, err error) error { return err }

// Each YAML example starts with a comment that says what loads it.
func TestEveryYAMLExampleLoads(t *testing.T) {
	loaders := map[string]func(file string) error{
		"bridge.yaml": func(file string) error { return errorOf(config.Load(file)) },
		"playbook":    func(file string) error { return errorOf(playbooks.Load(file)) },
		"layout":      func(file string) error { return errorOf(layout.Load(file)) },
		"data":        func(file string) error { return errorOf(yaml11.Read(file)) },
		"clouds.yaml": func(file string) error { return errorOf(clouds.Load(clouds.Options{File: file, Offline: true})) },
		"inventory": func(file string) error {
			return errorOf(inventory.Load(t.Context(), inventory.Options{Sources: []string{file}}))
		},
	}
	example, count := regexp.MustCompile("(?s)```ya?ml\n((?:# (\\S+))?.*?)```"), 0
	for page, text := range pages(t) {
		for _, m := range example.FindAllStringSubmatch(text, -1) {
			count++
			file := filepath.Join(t.TempDir(), "example.yaml")
			err := os.WriteFile(file, []byte(m[1]), 0o600)
			if load := loaders[m[2]]; load == nil {
				err = fmt.Errorf("no comment names its kind")
			} else if err == nil {
				err = load(file)
			}
			if err != nil {
				t.Errorf("%s: %v\n%s", page, err, m[1])
			}
		}
	}
	if count == 0 {
		t.Error("no examples found")
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	link, punctuation := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`), regexp.MustCompile(`[^\w\n #-]`)
	for page, text := range pages(t) {
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			linked, err := os.ReadFile(target)
			headings := strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(string(linked), "")), " ", "-")
			if err != nil || m[2] != "" && !strings.Contains(headings, "#-"+m[2]+"\n") {
				t.Errorf("%s: %s leads nowhere", page, m[0])
			}
		}
	}
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	if pages(t)[repository+"/docs/commands.md"] != reference() {
		t.Error("docs/commands.md differs from the help; run make docs")
	}
}
