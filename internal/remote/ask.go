package remote

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"fmt"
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

// askFile is the script with which a job asks. It holds the mark without its
// first byte, so that printing the script sends no message.
func (x *exchange) askFile() File {
	return File{Name: "ask", Data: fmt.Appendf(nil, "mark=%s\n%s", x.mark[1:], askScript)}
}

// answer replies to a message from ask.sh. If the connection is lost first, the
// message does not count as received, so it comes again after reconnecting.
func (x *exchange) answer(ctx context.Context, asker *shell, message string) error {
	process, question, _ := strings.Cut(message, " ")
	if _, err := strconv.ParseUint(process, 10, 32); err != nil {
		return unexpected("asks")
	}
	reply, err := x.lookUp(question)
	if err != nil {
		x.unanswered = cmp.Or(x.unanswered, err)
		reply = fmt.Appendln(nil, "1\n"+err.Error())
	}
	file := fmt.Sprintf("%s/jobs/%s/answer.%s", asker.vars["run"], x.id, process)
	err = x.deliver(ctx, file, reply)
	if err != nil && !isLost(err) {
		x.unanswered = cmp.Or(x.unanswered, fmt.Errorf("cannot send it the shared data that it asked for: %v", err)) //nolint:errorlint // its status is not the job's
		err = x.deliver(ctx, file, nil)                                                                              // this needs no space, and ends the wait
	}
	if isLost(err) {
		return err
	}
	return x.count(len(x.mark + "asks " + message + "\n"))
}

// lookUp returns what ask.sh reads: an exit status on one line, and the answer.
func (x *exchange) lookUp(question string) ([]byte, error) {
	x.questions++
	if x.questions > maxQuestions {
		return nil, fmt.Errorf("it asked the bastion more than %d questions", maxQuestions)
	}
	answer, err := x.job.Answer(question)
	return slices.Concat([]byte("0\n"), answer), err
}

// deliver writes a file on the host, through a shell of its own.
func (x *exchange) deliver(ctx context.Context, file string, data []byte) error {
	var packed bytes.Buffer
	z, _ := gzip.NewWriterLevel(&packed, gzip.StatelessCompression)
	_, _ = z.Write(data) // a buffer takes it all
	_ = z.Close()
	p := program{answerScript, x.mark, map[string]any{"file": file, "size": packed.Len()}}
	sh, err := p.start(x.conn, x.job.AsOperator, x.client.patience())
	if isLost(err) { // sshd may allow only one session on a connection
		second, dialErr := x.client.connect(ctx, x.task.Host)
		if dialErr != nil {
			return err
		}
		defer second.Close()
		defer context.AfterFunc(ctx, func() { second.Close() })()
		sh, err = p.start(second, x.job.AsOperator, x.client.patience())
	}
	if err != nil {
		return err
	}
	defer sh.close()
	sh.allow(x.limit)
	sh.send(&packed)
	if verb, _, err := sh.expect(); verb != "stored" {
		return cmp.Or(err, unexpected(verb))
	}
	return nil
}
