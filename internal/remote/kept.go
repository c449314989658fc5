package remote

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"slices"
	"sync"

	"al.essio.dev/pkg/shellescape"
	"github.com/klauspost/compress/gzip"
)

// bridge's own scripts are most of a job, and the same every time. So a host keeps
// them in memory, named by their hashes, and asks for those that it lacks.

//go:embed host.sh places.sh wayin.sh putback.sh guard.sh filter.awk
var hostSources embed.FS

func compacted(names ...string) (script string) {
	for _, name := range names {
		source, _ := hostSources.ReadFile(name) // it is embedded
		script += compact(string(source))
	}
	return script
}

var hostScript = sync.OnceValue(func() program {
	script := compacted("host.sh", "places.sh", "wayin.sh", "putback.sh", "guard.sh") + "filter_awk=" + shellescape.Quote(compacted("filter.awk")) + "\n"
	sum := sha256.Sum256([]byte(script))
	return program{script: script, version: fmt.Sprintf("%x", sum[:8])}
})

func hostProgram(mark string, vars map[string]any) program {
	p := hostScript()
	p.mark, p.vars = mark, vars
	return p
}

// runKept returns shell code that runs the host's copy of the script. If there is none, the
// shell says so and goes on reading, and the bastion sends it runAndKeep.
func runKept(version string) string {
	return `script=$run/scripts/` + version + ` source=''
if ! [ -s "$script" ]; then echo "${mark}lacks"; else . "$script"
main; exit; fi; }
`
}

func runAndKeep(script string) string {
	return "{ source=" + shellescape.Quote(script) + "\neval \"$source\"; main; exit; }\n"
}

// A keptSet is a job's fixed files, as an archive to unpack in /run/bridge.
type keptSet struct {
	name    string
	archive []byte
}

var keptSets sync.Map // by name

func keptPath(set string, index int) string { return fmt.Sprintf("scripts/%s/%d", set, index) }

// keptFiles returns an empty set for a job that has no fixed files, or that may run
// beside another, which could be unpacking the same ones.
func (j *Job) keptFiles() keptSet {
	files := slices.DeleteFunc(slices.Concat(j.Files, j.Secrets), func(f File) bool { return !f.Fixed })
	if j.Unlocked || len(files) == 0 {
		return keptSet{}
	}
	sum := sha256.New()
	for _, f := range files {
		fmt.Fprintln(sum, len(f.Data))
		sum.Write(f.Data)
	}
	name := fmt.Sprintf("%x", sum.Sum(nil)[:8]) + j.Lane.Suffix()
	if set, known := keptSets.Load(name); known {
		return set.(keptSet)
	}
	var packed bytes.Buffer // writes to it cannot fail
	z := gzip.NewWriter(&packed)
	archive := tar.NewWriter(z)
	for i, f := range files {
		_ = archive.WriteHeader(&tar.Header{Name: keptPath(name, i), Mode: 0o600, Size: int64(len(f.Data))})
		_, _ = archive.Write(f.Data)
	}
	_, _ = archive.Close(), z.Close()
	set := keptSet{name, packed.Bytes()}
	keptSets.Store(name, set)
	return set
}
