package record

import (
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// testdata/lockout has a lock-out as it was first stored. It is never changed.
func TestAStoredLockoutStillHolds(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/lockout")); err != nil {
		t.Fatal(err)
	}
	want := Lockout{
		Host: "web01", Playbook: "site.yaml", File: "/etc/bridge/site.yaml", Play: "base", Namesakes: 1, Definition: "0123456789abcdef", Step: "base",
		Ref: "topic", Run: "20270103T021223Z-d174", At: time.Date(2027, 1, 3, 2, 12, 30, 0, time.UTC), Holds: true,
	}
	want.Format = 1
	got, err := Holds(dir)
	if diff := cmp.Diff([]Lockout{want}, got); diff != "" || err != nil {
		t.Fatal(diff, err)
	}
	if err := want.Remove(dir); err != nil {
		t.Fatal(err)
	}
	if left, err := Holds(dir); len(left) > 0 || err != nil {
		t.Errorf("after its removal there is %v, %v", left, err)
	}
}
