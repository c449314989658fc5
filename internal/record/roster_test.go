package record

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestTurnover(t *testing.T) {
	hosts := strings.Fields
	ten := Roster{"file": hosts("a b c d e f g h i"), "east": hosts("x")}
	for name, c := range map[string]struct {
		before Roster
		now    Census
		want   string // left, joined and losses
	}{
		"the first run":       {nil, Census{Roster: ten}, "[] [] []"},
		"a fifth leaves":      {ten, Census{Roster: Roster{"file": hosts("a b c d e f g z"), "east": hosts("x")}}, "[h i] [z] []"},
		"over a fifth leaves": {ten, Census{Roster: Roster{"file": hosts("a b c d e f"), "east": hosts("x")}}, "[g h i] [] [3 of 10 hosts left at once]"},
		"a small fleet":       {Roster{"file": hosts("a b")}, Census{Roster: Roster{"file": hosts("a")}}, "[b] [] []"},
		"an empty region":     {ten, Census{Roster: Roster{"file": ten["file"], "east": nil}}, "[x] [] [east went from 1 host to none]"},
		"a missing region":    {ten, Census{Roster: Roster{"file": ten["file"]}, Missing: hosts("east")}, "[] [] []"},
		"a file is renamed":   {ten, Census{Roster: Roster{"other": ten["file"], "east": hosts("x")}}, "[] [] []"},
		"no source is known":  {Roster{"": hosts("a")}, Census{}, "[a] [] [1 of 1 host left at once]"},
	} {
		got := (&State{Roster: c.before}).Turnover(&c.now)
		if text := fmt.Sprint(got.Left, got.Joined, got.Losses); text != c.want {
			t.Errorf("%s: got %s, want %s", name, text, c.want)
		}
	}
}

func TestAShrinkWarnsForADay(t *testing.T) {
	s := State{Roster: Roster{"file": {"a"}, "east": {"x"}}}
	census := &Census{Roster: Roster{"file": {"a"}}}
	s.Accept(s.Turnover(census), noon)
	s.Accept(s.Turnover(census), noon.Add(time.Hour))
	for hours, want := range map[time.Duration]int{23: 1, 25: 0} {
		if got := s.Overview(Fleet{Census: census}, noon.Add(hours*time.Hour), time.Hour).Shrinks; len(got) != want {
			t.Errorf("after %d hours: %v", hours, got)
		}
	}
}

func TestAStateWithNoRosterShowsWhoHasLeft(t *testing.T) {
	var s State
	add(&s, "p", 0, bad)
	if got := s.Turnover(&Census{Roster: Roster{"file": {"b"}}}); fmt.Sprint(got.Left, got.Joined) != "[a] []" {
		t.Errorf("got %+v", got)
	}
}
