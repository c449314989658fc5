package lines

import (
	"slices"
	"strings"
	"testing"
)

func TestWritersPassOnWholeLines(t *testing.T) {
	long := strings.Repeat("x", Max)
	for _, c := range []struct {
		newWriter func(func([]byte)) *Writer
		want      []string
	}{
		{NewWriter, []string{"one\n", "\n", "two\n", "three\n", long, "y\n", "end"}},
		{NewBlockWriter, []string{"one\n\ntwo\n", "three\n", long, "y\n", "end"}},
	} {
		var got []string
		w := c.newWriter(func(text []byte) { got = append(got, string(text)) })
		for _, text := range []string{"o", "ne\n\ntwo\nth", "ree\n" + long, "y\nend"} {
			_, _ = w.Write([]byte(text))
		}
		w.Flush()
		if !slices.Equal(got, c.want) {
			t.Errorf("got %.20q, want %.20q", got, c.want)
		}
	}
}
