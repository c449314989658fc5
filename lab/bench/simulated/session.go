package simulated

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
)

// A host is one connection. Its job's session and the sessions that bring answers overlap.
type host struct {
	number             int
	job                Job
	questions, answers chan string
}

func serve(conn net.Conn, config *ssh.ServerConfig, job Job) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	h := host{number(conn.LocalAddr()), job, make(chan string, 1), make(chan string, 1)}
	for request := range channels {
		if channel, requests, err := request.Accept(); err == nil {
			go ssh.DiscardRequests(requests)
			go h.session(channel)
		}
	}
}

var assignments = regexp.MustCompile(`mark='([^']+)'(?:.* size=(\d+))?`)

// session reads a program, and plays its part.
func (h host) session(channel ssh.Channel) {
	defer channel.Close()
	in := bufio.NewReader(channel)
	line, err := in.ReadString('\n')
	vars := assignments.FindStringSubmatch(line)
	confirms := strings.Contains(line, " mode=confirm ")
	for err == nil && !strings.HasPrefix(line, "main; exit;") {
		line, err = in.ReadString('\n')
	}
	if err != nil || vars == nil {
		return
	}
	// In a format, %[1]s is the mark that starts a message.
	say := func(format string, args ...any) { fmt.Fprintf(channel, format, append([]any{vars[1]}, args...)...) }
	if confirms {
		say("%[1]shello\n%[1]sconfirmed\n")
	} else if size, err := strconv.Atoi(vars[2]); err == nil {
		h.run(in, say, size)
	} else {
		h.takeAnswer(in, say)
	}
}

// run plays the part of internal/remote/host.sh.
func (h host) run(in *bufio.Reader, say func(string, ...any), payload int) {
	say("%[1]shello\n%[1]sready\n")
	_, _ = in.Discard(payload)
	say("%[1]srunning\n")
	report, inputs := h.job(h.number, func(question string) string {
		h.questions <- question
		say("%[1]sasks 1\n")
		return <-h.answers
	})
	say("Notice: Applied catalog in 0.01 seconds\n%[1]sended 0\n%[2]s%[1]sinputs\n%[3]s%[1]sfetched\n", report, inputs)
	_, _ = in.ReadString('\n')
	say("%[1]sremoved\n")
}

// takeAnswer plays the part of internal/remote/answer.sh.
func (h host) takeAnswer(in *bufio.Reader, say func(string, ...any)) {
	say("%[1]shello\n%[2]s%[1]sasked\n", <-h.questions)
	var size int64
	var answer []byte
	_, _ = fmt.Fscanln(in, &size)
	if unpacked, err := gzip.NewReader(io.LimitReader(in, size)); err == nil {
		answer, _ = io.ReadAll(unpacked)
	}
	say("%[1]sstored\n")
	h.answers <- string(answer)
}
