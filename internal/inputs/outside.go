package inputs

import (
	"maps"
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

// splitOutside parts the entries of a trace that are about the tree from the stamps of other paths.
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

func outsideDifferences(b *basis) (because []string) {
	for _, name := range slices.Sorted(maps.Keys(b.Outside)) {
		var st unix.Stat_t
		was, now := b.Outside[name], absent
		if unix.Stat(name, &st) == nil {
			now = strconv.FormatInt(st.Ctim.Nano(), 10)
		}
		if was != now && (was != present || now == absent) {
			because = append(because, name+whatBecame(was, now))
		}
	}
	return because
}
