package remote

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
)

var (
	//go:embed ask.sh
	askSource string
	//go:embed answer.sh
	answerSource string

	askScript, answerScript = compact(askSource), compact(answerSource)
)

// maxQuestions is how many questions one job may ask.
const maxQuestions = 1000

var errTooManyQuestions = fmt.Errorf("it asked the bastion more than %d questions", maxQuestions)

// askFile is the script with which a job asks. It holds the mark without its
// first byte, so that printing the script sends no message.
func (x *exchange) askFile() File {
	return File{Name: "ask", Data: fmt.Appendf(nil, "mark=%s\n%s", x.mark[1:], askScript)}
}

// answer replies to a message from ask.sh. If the connection is lost first, the
// message does not count as received, so it comes again after reconnecting.
func (x *exchange) answer(ctx context.Context, asker *shell, process string) error {
	if _, err := strconv.ParseUint(process, 10, 32); err != nil {
		return unexpected("asks")
	}
	err := x.deliverAnswer(ctx, fmt.Sprintf("%s/jobs/%s/question.%s", asker.vars["run"], x.id, process))
	if isLost(err) {
		return err
	} else if err != nil {
		x.unanswered = cmp.Or(x.unanswered, errors.New("cannot send it the shared data that it asked for: "+err.Error()))
	}
	return x.count(len(x.mark + "asks " + process + "\n"))
}

// deliverAnswer fetches the question in a file and delivers the answer, through answer.sh.
func (x *exchange) deliverAnswer(ctx context.Context, file string) error {
	p := program{script: answerScript, mark: x.mark, vars: map[string]any{"question": file}}
	sh, err := p.start(x.conn, x.job.AsOperator, x.client.stepTimeout())
	if isLost(err) { // sshd may allow only one session on a connection
		second, dialErr := x.client.connect(ctx, x.task.Host)
		if dialErr != nil {
			return err
		}
		defer second.Close()
		defer context.AfterFunc(ctx, func() { second.Close() })()
		sh, err = p.start(second, x.job.AsOperator, x.client.stepTimeout())
	}
	if err != nil {
		return err
	}
	defer sh.close()
	sh.allow(x.limit + x.client.stepTimeout())
	var question reportBuffer
	verb, _, err := sh.next(&question)
	if verb == "asked" {
		packed := x.lookUp(string(question.data))
		sh.send(io.MultiReader(strings.NewReader(fmt.Sprintln(packed.Len())), packed))
		verb, _, err = sh.expect()
	}
	if verb != "stored" {
		sh.send(strings.NewReader("\n")) // the script then ends the asker's wait
		return cmp.Or(err, unexpected(verb))
	}
	return nil
}

// lookUp returns what ask.sh reads, compressed: an exit status on one line, and
// then the answer or why there is none.
func (x *exchange) lookUp(question string) *bytes.Buffer {
	answer, err := []byte(nil), errTooManyQuestions
	x.questions++
	if x.questions <= maxQuestions {
		answer, err = x.job.Answer(question)
	}
	reply := slices.Concat([]byte("0\n"), answer)
	if err != nil {
		x.unanswered = cmp.Or(x.unanswered, err)
		reply = fmt.Appendln(nil, "1\n"+err.Error())
	}
	var packed bytes.Buffer
	z, _ := gzip.NewWriterLevel(&packed, gzip.StatelessCompression)
	_, _ = z.Write(reply) // a buffer takes it all
	_ = z.Close()
	return &packed
}
