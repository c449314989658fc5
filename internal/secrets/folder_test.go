package secrets

import (
	"io/fs"
	"strings"
	"syscall"
	"testing"
)

func TestRemedyForAnUnreadableFolder(t *testing.T) {
	for errno, want := range map[syscall.Errno]string{syscall.EACCES: "; run bridge as root", syscall.ENOENT: "; make it, or correct secrets.dir"} {
		if got := folderError(&fs.PathError{Op: "open", Path: "secrets", Err: errno}).Error(); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
	}
}
