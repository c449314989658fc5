package contract

import (
	"errors"
	"strings"
	"sync"

	"bridge/internal/remote"
)

const ask = `ask() { sh "$BRIDGE_JOB/ask" "$@"; }; `

func testQuestions(h *host) {
	t, large := h.begin(ample), noise(2<<20)
	defer t.Close()
	t.must(remote.Job{Command: "true"}) // so that the turn has a shell open already
	exit := t.must(remote.Job{
		Command: ask + `printf 'half a '; ask large >large; echo line; ask ' two  words\n%s ' >odd; ask '' >empty
			long=$(seq 15000 | tr '\n' ' ')
			for n in 1 2 3; do ask "$n $long" >long$n & done; wait`,
		Answer: func(question string) ([]byte, error) {
			if question == "large" {
				return large, nil
			}
			return []byte(question), nil
		},
	})
	h.check(exit.Unanswered)
	h.equal(t.log.String(), "half a line\n")
	h.equal(h.read("large") == string(large), true)
	h.equal([]string{h.read("odd"), h.read("empty")}, []string{` two  words\n%s `, ""})
	for _, n := range []string{"1", "2", "3"} {
		h.equal(h.read("long"+n), n+" "+strings.ReplaceAll(numbers(15000), "\n", " "))
	}
}

func testUnanswered(h *host) {
	t, refusal := h.begin(ample), errors.New("that is not granted")
	defer t.Close()
	exit := t.must(remote.Job{
		Command: ask + `ask one; echo $?; ask "$(printf 'two\nlines')"; echo $?`,
		Answer:  func(string) ([]byte, error) { return []byte("part"), refusal },
	})
	h.equal(t.log.String(), "that is not granted\n1\na question for the bastion must be one line\n1\n")
	h.equal(errors.Is(exit.Unanswered, refusal), true)
}

func testAnswerAfterACut(h *host) {
	h.needsNetwork()
	t, cut := h.begin(ample), sync.OnceFunc(h.Cut)
	defer t.Close()
	exit := t.must(remote.Job{
		Command: ask + "echo ran; ask a; ask b; echo end",
		Answer: func(question string) ([]byte, error) {
			cut()
			return []byte(question + "!\n"), nil
		},
	})
	h.check(exit.Unanswered)
	h.equal(t.log.String(), "ran\na!\nb!\nend\n")
}
