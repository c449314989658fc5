package groups

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// MaxRange is how many names the ranges of one name may give.
const MaxRange = 100_000

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

var hostRange = regexp.MustCompile(`\[(\w*):(\w+)(?::(\w*))?\]`)

// ExpandRanges returns the names that one such as web[01:20] or db-[a:f:2]
// stands for. A range includes both of its ends.
func ExpandRanges(name string) ([]string, error) {
	if !strings.Contains(name, "[") {
		return []string{name}, nil
	}
	names, done := []string{""}, 0
	for _, at := range hostRange.FindAllStringIndex(name, -1) {
		values, err := rangeValues(name[at[0]:at[1]], MaxRange/len(names))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		next := make([]string, 0, len(names)*len(values))
		for _, head := range names {
			for _, value := range values {
				next = append(next, head+name[done:at[0]]+value)
			}
		}
		names, done = next, at[1]
	}
	for i := range names {
		names[i] += name[done:]
	}
	return names, nil
}

func rangeValues(text string, limit int) ([]string, error) {
	m := hostRange.FindStringSubmatch(text)
	from, to := cmp.Or(m[1], "0"), m[2]
	first, errFirst := strconv.Atoi(from)
	last, errLast := strconv.Atoi(to)
	step, errStep := strconv.Atoi(cmp.Or(m[3], "1"))
	alphabetic := len(from+to) == 2 && strings.Contains(letters, from) && strings.Contains(letters, to)
	if alphabetic {
		first, last, errFirst, errLast = strings.Index(letters, from), strings.Index(letters, to), nil, nil
	}
	width := 0
	if from[0] == '0' && len(from) > 1 {
		width = len(from)
	}
	switch {
	case cmp.Or(errFirst, errLast, errStep) != nil || step == 0:
		return nil, fmt.Errorf("%s is not a range; write two numbers or two letters, such as [01:20] or [a:f:2]", text)
	case first > last:
		return nil, fmt.Errorf("the range runs backwards; write [%s:%s]", to, from)
	case width > 0 && len(to) != width:
		return nil, fmt.Errorf("the ends of %s differ in length; pad both alike", text)
	case (last-first)/step >= limit:
		return nil, fmt.Errorf("it gives more than the limit of %d names; narrow the range", MaxRange)
	}
	values := make([]string, (last-first)/step+1)
	for i := range values {
		if n := first + i*step; alphabetic {
			values[i] = letters[n : n+1]
		} else {
			values[i] = fmt.Sprintf("%0*d", width, n)
		}
	}
	return values, nil
}
