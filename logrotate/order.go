package logrotate

import (
	"os"
	"path/filepath"
	"slices"

	"bridge/internal/system/store"
)

// orderName is the file that lists the runs in the order in which they began.
// Their IDs cannot say that, since the clock may have been wrong.
const orderName = ".order.json"

type orderFile struct {
	store.Versioned
	Runs []string `json:"runs"`
}

// latestID returns the ID of the run that began last, or "".
func latestID(dir string) string {
	target, _ := os.Readlink(filepath.Join(dir, "latest"))
	if id := filepath.Base(target); idPattern.MatchString(id) {
		return id
	}
	return ""
}

// inOrder puts sorted IDs in the order in which their runs began. A run that the
// order file lacks is placed by its date. If that date is after the latest
// run's, it cannot be trusted, and the run goes first so that it hides no other.
func inOrder(dir string, ids []string) []string {
	var order orderFile
	_ = store.Read(filepath.Join(dir, orderName), &order) // without it, the dates must do
	unplaced := make(map[string]bool, len(ids))
	for _, id := range ids {
		unplaced[id] = true
	}
	var known []string
	for _, id := range order.Runs {
		if unplaced[id] {
			known = append(known, id)
			delete(unplaced, id)
		}
	}
	latest := latestID(dir)
	var dated, misdated []string
	for _, id := range ids {
		switch {
		case !unplaced[id] || id == latest:
		case latest != "" && id > latest:
			misdated = append(misdated, id)
		default:
			dated = append(dated, id)
		}
	}

	newestFirst := make([]string, 0, len(ids))
	if unplaced[latest] {
		newestFirst = append(newestFirst, latest)
	}
	for _, id := range slices.Backward(known) {
		for len(dated) > 0 && dated[len(dated)-1] > id {
			newestFirst, dated = append(newestFirst, dated[len(dated)-1]), dated[:len(dated)-1]
		}
		newestFirst = append(newestFirst, id)
	}
	slices.Reverse(newestFirst)
	return slices.Concat(misdated, dated, newestFirst)
}

// putLast stores the order of the runs, with a new one at its end. The caller has
// called lockBeginning.
func putLast(dir, id string) error {
	file := filepath.Join(dir, orderName)
	if store.IsNewer(store.Read(file, &orderFile{})) {
		return nil
	}
	ids, err := List(dir)
	if err != nil {
		return err
	}
	return store.Write(file, &orderFile{Runs: append(ids, id)})
}
