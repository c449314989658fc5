package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"bridge/internal/secrets/mask"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/logrotate"
)

// A transfer's progress and its files write to one log, each from its own goroutine.
func TestHostLogKeepsLinesWrittenAtOnce(t *testing.T) {
	messages := site.NewMessages(func(warning string) { t.Error(warning) })
	j, err := Begin(&config.Config{LogDir: t.TempDir()}, messages, Options{Mask: mask.NewMemory(messages.Mask, nil)})
	if err != nil {
		t.Fatal(err)
	}
	log, err := j.OpenHostLog(Place{}, "web1")
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	var writers sync.WaitGroup
	for i := range 500 {
		line := fmt.Sprintf("line %03d\n", i)
		want = append(want, line)
		writers.Go(func() { fmt.Fprint(log, line) })
	}
	writers.Wait()
	log.Close()

	stored, err := os.ReadFile(filepath.Join(j.folder.Dir, logrotate.HostLog("web1")))
	if err != nil {
		t.Fatal(err)
	}
	_, afterHeading, _ := strings.Cut(string(stored), "\n")
	if got := slices.Sorted(strings.Lines(afterHeading)); !slices.Equal(got, want) {
		t.Errorf("the log should have each of %d lines once, and has:\n%s", len(want), afterHeading)
	}
}
