package recall

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// computed asks for some results, and returns how many of them had to be computed.
func computed(t *testing.T, get Getter, results int) (count int) {
	t.Helper()
	for i := range results {
		want := fmt.Sprint("result ", i)
		got, err := get(fmt.Sprint(i), func() ([]byte, error) { count++; return []byte(want), nil })
		if string(got) != want || err != nil {
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}
	}
	return count
}

func TestResultsOutlastACommand(t *testing.T) {
	file := filepath.Join(t.TempDir(), "state", "recall")
	for i, c := range []struct{ asked, cut, want int }{{3, 0, 3}, {40, 0, 40}, {40, 0, 0}, {41, 0, 1}, {41, 3, 1}, {41, 0, 0}} {
		if info, err := os.Stat(file); err == nil {
			_ = os.Truncate(file, info.Size()-int64(c.cut))
		}
		if got := computed(t, New(file).Get, c.asked); got != c.want {
			t.Errorf("command %d computed %d, want %d", i, got, c.want)
		}
	}
}

func TestOnlyItsSecretOpensASealedResult(t *testing.T) {
	file := filepath.Join(t.TempDir(), "recall")
	for i, c := range []struct {
		secret string
		want   int
	}{{"one", 40}, {"one", 0}, {"another", 40}} {
		if got := computed(t, New(file).Sealed(c.secret), 40); got != c.want {
			t.Errorf("command %d computed %d, want %d", i, got, c.want)
		}
	}
	if stored, ok := New(file).find("0"); !ok || string(stored) == "result 0" {
		t.Errorf("the file has %q", stored)
	}
}
