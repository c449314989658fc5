package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

//go:embed ask.sh
var askScript string

// maxQuestions is how many questions one job may ask.
const maxQuestions = 1000

// questions takes a job's questions out of its output, and answers each by a
// small job of its own.
type questions struct {
	*Turn
	jobID   string
	answer  func(question string) ([]byte, error)
	mark    []byte
	partial []byte // the start of a line that a question interrupted
	count   int
	err     error // the first question that had no answer
}

// listen gives a job the means to ask.
func (t *Turn) listen(job *Job, id string) *questions {
	q := &questions{Turn: t, jobID: id, answer: job.Answer, mark: []byte("bridge-asks-" + rand.Text())}
	job.Files = append(slices.Clip(job.Files), File{Name: "ask", Data: fmt.Appendf(nil, "mark=%s\n%s", q.mark, askScript)})
	return q
}

// filter answers a line that holds a question, and returns what belongs in the log.
func (q *questions) filter(ctx context.Context, line []byte) []byte {
	before, asked, found := bytes.Cut(line, q.mark)
	before = append(q.partial, before...)
	q.partial = nil
	if !found {
		return before
	}
	q.partial = before
	process, question, _ := strings.Cut(strings.TrimSpace(string(asked)), " ")
	if _, err := strconv.ParseUint(process, 10, 32); err == nil && q.count <= maxQuestions {
		q.err = cmp.Or(q.err, q.reply(ctx, process, question))
	}
	return nil
}

func (q *questions) reply(ctx context.Context, process, question string) (err error) {
	var answer []byte
	q.count++
	if q.count > maxQuestions {
		err = fmt.Errorf("it asked the bastion more than %d questions", maxQuestions)
	} else {
		answer, err = q.answer(question)
	}
	file := File{Name: "answer", Data: slices.Concat([]byte("0\n"), answer)}
	if err != nil {
		file.Data = fmt.Appendln(nil, "1\n"+err.Error())
	}
	task := q.task
	task.Proceed = func() error { return nil } // the job that asks is running already
	courier := q.client.Begin(task, io.Discard)
	courier.conn, courier.unhook = q.conn, func() bool { return true }
	_, sendErr := courier.Run(ctx, Job{
		Command: fmt.Sprintf(`mv "$BRIDGE_JOB/answer" "$BRIDGE_JOB/../%s/answer.%s"`, q.jobID, process),
		Files:   []File{file}, Unlocked: true,
	})
	courier.release()
	if courier.conn != q.conn {
		courier.disconnect()
	}
	if err == nil && sendErr != nil {
		return fmt.Errorf("cannot send it the shared data that it asked for: %v", sendErr) //nolint:errorlint // its status is not the job's
	}
	return err
}
