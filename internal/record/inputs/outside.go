package inputs

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// readOutside starts an entry of a trace for a path of the bastion that is not in the
// tree. "STAMP PATH" follows, where the stamp is absent, present, or the time of the last
// change in nanoseconds.
const (
	readOutside = "outside "
	present     = "+"
)

// splitOutside separates the entries of a trace that are about the tree from the stamps of other paths.
func splitOutside(trace string) (inTree string, stamps map[string]string) {
	var rest strings.Builder
	stamps = map[string]string{}
	for entry := range strings.SplitAfterSeq(trace, "\x00") {
		about, isOutside := strings.CutPrefix(entry, readOutside)
		stamp, name, _ := strings.Cut(strings.TrimSuffix(about, "\x00"), " ")
		if !isOutside {
			rest.WriteString(entry)
		} else if stamps[name] == "" || stamps[name] == present {
			stamps[name] = stamp
		}
	}
	return rest.String(), stamps
}

func outsideDifferences(b *basis, moved func(string) string) (because []string) {
	for _, name := range slices.Sorted(maps.Keys(b.Outside)) {
		was, own := b.Outside[name], name
		if moved != nil {
			own = moved(name)
		}
		now := stampOf(own)
		// A ref's files all have new stamps.
		same := was == now || was == present && now != absent || own != name && was == stampOf(name) && holdTheSame(name, own)
		if !same {
			because = append(because, name+whatBecame(was, now))
		}
	}
	return because
}

func stampOf(path string) string {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return absent
	}
	return strconv.FormatInt(st.Ctim.Nano(), 10)
}

// holdTheSame compares two files by their modes and contents, or two folders by the names in them.
func holdTheSame(a, b string) bool {
	describe := func(path string) string {
		info, err := os.Stat(path)
		if err != nil {
			return path
		}
		entries, _ := os.ReadDir(path)
		text, _ := os.ReadFile(path)
		return fmt.Sprint(info.Mode(), entries, sha256.Sum256(text))
	}
	return describe(a) == describe(b)
}
