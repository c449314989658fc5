package record

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bridge/logrotate"
	"bridge/runner"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// storeRun stores a finished run in which each host has a log, unless its name starts with "off".
func storeRun(t *testing.T, dir string, at int, hosts ...string) string {
	t.Helper()
	folder, err := logrotate.Begin(dir, minute(at))
	must(t, err)
	run := Run{ID: folder.ID, Status: OK, Started: minute(at), Finished: minute(at)}
	for _, host := range hosts {
		h := Host{Host: host, Result: runner.Result{Status: runner.Disabled}}
		if !strings.HasPrefix(host, "off") {
			h.Status, h.Log = runner.Unchanged, filepath.Join(folder.Dir, logrotate.HostLog(host))
			must(t, os.WriteFile(h.Log, nil, 0o600))
		}
		run.Hosts = append(run.Hosts, h)
	}
	must(t, run.Save(folder.Dir))
	must(t, folder.End())
	return folder.ID
}

// logOf returns the run whose log a name leads to, or else the error.
func logOf(dir, name string) string {
	log, err := OpenLog(dir, "", name, func(string) {})
	if err != nil {
		return "error: " + err.Error()
	}
	defer log.Close()
	return log.Run
}

func TestTheIndexFollowsTheRuns(t *testing.T) {
	dir := t.TempDir()
	ids := []string{storeRun(t, dir, 0, "old.a", "first"), storeRun(t, dir, 1, "old.a", "off")}
	for i := range recentLogs {
		ids = append(ids, storeRun(t, dir, 2+i, "web.a", "db.a", "db.b"))
	}
	expect := func(name, want string) {
		t.Helper()
		got := logOf(dir, name)
		if isRun := slices.Contains(ids, want); isRun && got != want || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	expect("WEB", ids[len(ids)-1])
	expect("db", "stands for 2 hosts")
	expect("old", ids[1])
	expect("odl.a", `did you mean "old.a"`)
	expect("off", "which was disabled")

	must(t, os.RemoveAll(filepath.Join(dir, "runs", ids[1])))
	expect("old", ids[0])
	expect("off", "no run in")
	must(t, logrotate.Rotate(dir, logrotate.Options{}))
	expect("first", ids[0])
	must(t, os.WriteFile(filepath.Join(dir, indexName), []byte(`{"format":1,"runs":[`), 0o600))
	expect("first", ids[0])

	must(t, os.WriteFile(filepath.Join(dir, "runs", ids[0]+".tar.gz"), nil, 0o600))
	if runs, err := List(dir, 0); len(runs) != recentLogs || !strings.Contains(fmt.Sprint(err), "is damaged") {
		t.Errorf("%d runs, error %v", len(runs), err)
	}
}

func TestAnIndexedRecordIsNotReadAgain(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "runs", storeRun(t, dir, 0, "a", "off"), FileName)
	UpdateIndex(dir, nil)
	info, err := os.Stat(file)
	must(t, err)
	must(t, os.WriteFile(file, make([]byte, info.Size()), 0o600))
	must(t, os.Chtimes(file, info.ModTime(), info.ModTime()))
	runs, err := List(dir, 0)
	must(t, err)
	if diff := cmp.Diff(map[runner.Status]int{runner.Unchanged: 1, runner.Disabled: 1}, runs[0].Counts); diff != "" {
		t.Error(diff)
	}
}

func TestARunThatIsHandedToTheIndexIsNotRead(t *testing.T) {
	dir := t.TempDir()
	id := storeRun(t, dir, 0, "a", "off")
	run, err := Read(dir, id)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "runs", id, FileName), []byte("unreadable"), 0o600))
	UpdateIndex(dir, run)
	if runs, err := List(dir, 0); err != nil || len(runs) != 1 {
		t.Errorf("%d runs, error %v", len(runs), err)
	}
	_, err = ReadChanges(dir)
	must(t, err)
}
