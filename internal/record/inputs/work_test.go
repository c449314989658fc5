package inputs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bridge/internal/record/inputs"
)

// compile gives the site some work, which reads the file a and keeps only its first line.
func (s *site) compile() (redone *int) {
	redone = new(int)
	s.work = func() *inputs.Work {
		w := &inputs.Work{Same: "the same"}
		do := func() error {
			text, err := os.ReadFile(filepath.Join(s.dir, "code/a"))
			first, _, _ := strings.Cut(string(text), "\n")
			w.Trace, w.Result = []byte("file code/a\x00"), []byte(first)
			return err
		}
		w.Redo = func() error { *redone++; return do() }
		_ = do()
		return w
	}
	return redone
}

func TestWorkIsJudgedByItsResult(t *testing.T) {
	for edit, want := range map[string]string{
		"echo comment >>a":                  "the same",
		"echo 2 >a":                         "",
		"rm a":                              "",
		"echo comment >>a; echo 2 >>conf/b": "", // the host reads that itself
	} {
		s := newSite(t)
		s.compile()
		s.record("file code/conf/b\n")
		s.shell("cd code; " + edit)
		if got := s.step().Compare(web1, s.apply).SameResult(false); got != want {
			t.Errorf("%s: got %q, want %q", edit, got, want)
		}
	}
}

// testdata/work has a record with work as it was first stored. It is never changed.
func TestAStoredRecordOfWorkStillHolds(t *testing.T) {
	s := newSite(t)
	s.compile()
	s.must(os.CopyFS(filepath.Join(s.dir, "state"), os.DirFS("testdata/work")))
	s.expect("")
	s.shell("echo comment >>code/a")
	if got := s.step().Compare(web1, s.apply).SameResult(false); got != "the same" {
		t.Errorf("after a comment, got %q", got)
	}
}

func TestOnlyARealRunRenewsTheRecord(t *testing.T) {
	s := newSite(t)
	redone := s.compile()
	s.record("file code/conf/b\n")
	applied := s.step().Compare(web1, s.apply).Applied
	s.shell("echo comment >>code/a")
	s.step().Compare(web1, s.apply).SameResult(false)
	s.expect("code/a changed")
	s.step().Compare(web1, s.apply).SameResult(true)
	s.expect("")
	if now := s.step().Compare(web1, s.apply).Applied; !now.Equal(applied) || *redone != 2 {
		t.Errorf("the apply of %v is now of %v, after %d compiles", applied, now, *redone)
	}

	// A record that an apply has removed meanwhile must not come back.
	s.shell("echo another >>code/a")
	verdict := s.step().Compare(web1, s.apply)
	s.must(s.step().Forget(web1.ID))
	verdict.SameResult(true)
	s.expect("it has no record of a whole apply")
}
