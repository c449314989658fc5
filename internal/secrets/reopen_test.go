package secrets

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"bridge/internal/system/filestamp"
)

func TestAFolderIsReadAgainOnlyIfItHasChanged(t *testing.T) {
	folder := &Folder{Options: encryptedFolder(t, map[string]string{"common.yaml": "k: old"})}
	file := filepath.Join(folder.Dir, "common.yaml")
	time.Sleep(filestamp.Of(file).Tick())
	first, second := must(folder.Open(nil)), must(folder.Open(nil))
	equal(t, first.contents == second.contents, true)
	if err := os.WriteFile(file, []byte("k: new"), 0o600); err != nil {
		t.Fatal(err)
	}
	equal(t, string(must(must(folder.Open(nil)).For(web))[0].Data), "k: new")
}
