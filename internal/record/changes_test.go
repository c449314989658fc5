package record

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"bridge/logrotate"
	"bridge/runner"
)

// changedAt returns an entry in which some resources changed.
func changedAt(host string, at int, names ...string) Host {
	h := Host{Host: host, Started: minute(at), Result: runner.Result{Status: runner.Changed}}
	for _, name := range names {
		h.Add(runner.Resource{Name: name, Status: runner.Changed, Message: "of " + name})
	}
	return h
}

// beginRun stores a run's record, and leaves the run live.
func beginRun(t *testing.T, dir string, run Run) *logrotate.Run {
	t.Helper()
	folder, err := logrotate.Begin(dir, run.Started)
	must(t, err)
	run.ID = folder.ID
	must(t, run.Save(folder.Dir))
	return folder
}

func wantChanges(t *testing.T, dir string, want ...string) {
	t.Helper()
	log, err := ReadChanges(dir)
	must(t, err)
	var got []string
	for _, f := range log.Find(ChangeFilter{}).Found {
		got = append(got, f.Host()+" "+f.Change().Message)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestChangesFollowTheRunsOnDisk(t *testing.T) {
	dir := t.TempDir()
	long := beginRun(t, dir, Run{Status: Running, Started: minute(0)})
	progress, err := os.Create(filepath.Join(long.Dir, ProgressName))
	must(t, err)
	defer progress.Close()
	must(t, WriteProgress(progress, TurnEnded, changedAt("a", 1, "first")))
	kick := beginRun(t, dir, Run{Status: OK, Started: minute(2), Finished: minute(2), Hosts: []Host{changedAt("b", 2, "kicked")}})
	must(t, kick.End())
	wantChanges(t, dir, "b of kicked", "a of first")

	must(t, WriteProgress(progress, TurnEnded, changedAt("b", 3, "last")))
	must(t, long.End()) // as if it were killed
	all := []string{"b of last", "b of kicked", "a of first"}
	wantChanges(t, dir, all...)

	cached := func() []string {
		files, _ := filepath.Glob(filepath.Join(dir, changesDir, "*"))
		return files
	}
	data, err := os.ReadFile(cached()[0])
	must(t, err)
	data[len(data)-9]++
	must(t, os.WriteFile(cached()[0], data, 0o600))
	must(t, os.WriteFile(cached()[1], nil, 0o600))
	wantChanges(t, dir, all...)

	must(t, logrotate.Rotate(dir, logrotate.Options{}))
	wantChanges(t, dir, all...)
	must(t, os.Remove(long.Dir+".tar.gz"))
	UpdateIndex(dir, nil)
	if files := cached(); len(files) != 1 {
		t.Errorf("the cache outlives a run: %v", files)
	}
	wantChanges(t, dir, "b of kicked")
}

func TestEachChangeKeepsItsOwnDetails(t *testing.T) {
	dir := t.TempDir()
	var names, want []string
	for i := range 2*blockRows + 1 {
		names, want = append(names, fmt.Sprint("line\n", i)), append(want, fmt.Sprint("a of line\n", i))
	}
	must(t, beginRun(t, dir, Run{Status: OK, Started: minute(0), Finished: minute(1), Hosts: []Host{changedAt("a", 0, names...)}}).End())
	UpdateIndex(dir, nil)
	wantChanges(t, dir, want...)
}

func TestResourceGlobs(t *testing.T) {
	const path = "/etc/ssh/sshd_config"
	for _, r := range []resourceName{{Name: "File[" + path + "]"}, {"File[config]", path}, {"file.managed[config]", path}, {Name: path}} {
		for glob, want := range map[string]bool{
			path: true, "*sshd*": true, "/etc/*": true, "/etc/ssh/sshd?config": true, r.Name: true, "File[" + path + "]": r.Name[0] == 'F',
			"/etc/ssh": false, "sshd": false, "/etc/ssh/sshd.config": false, "/etc/ssh/[s]shd_config": false, `\*`: false, "\xff(": false,
		} {
			if got := resourceMatcher(glob)(r); got != want {
				t.Errorf("%q on %v gives %t", glob, r, got)
			}
		}
	}
}

func TestStatusRemembersWhatWasPutBack(t *testing.T) {
	drifted := changedAt("a", 0, "File[x]", "File[y]")
	drifted.Resources[0].Corrective = true
	var s State
	s.Add("first", "site", []Turn{{Host: drifted, Ended: minute(1)}}, minute(1))
	s.Add("second", "site", []Turn{{Host: changedAt("a", 2, "File[z]"), Ended: minute(3)}}, minute(3))
	fleet := Fleet{Members: map[string]Member{"a": {Playbooks: []string{"site"}}}}
	o := s.Overview(fleet, minute(4), time.Hour)
	if diff := cmp.Diff(&Correction{At: minute(1), Run: "first", Count: 1, Resources: []string{"File[x]"}}, o.Hosts[0].Corrected); diff != "" {
		t.Error(diff)
	}
	if later := s.Overview(fleet, minute(1).Add(correctionsShown), time.Hour); len(o.Corrective) != 1 || len(later.Corrective) != 0 {
		t.Errorf("status names %v, and after a day %v", o.Corrective, later.Corrective)
	}
}
