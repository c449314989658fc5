package mask

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

func knowing(secrets ...string) *Masker {
	m := &Masker{}
	m.Add(secrets...)
	return m
}

// streamed passes text through a Writer, size bytes at a time.
func streamed(m *Masker, text string, size int) string {
	var out strings.Builder
	w := m.Writer(&out)
	for part := range slices.Chunk([]byte(text), size) {
		_, _ = w.Write(part)
	}
	w.Close()
	return out.String()
}

func TestMasks(t *testing.T) {
	const odd = "pä\"ß'\\n#{x}/😀<\x1b\u00a0z"
	for _, c := range []struct {
		name, text, want string
		secrets          []string
	}{
		{"no secrets", "hunter2\n", "hunter2\n", nil},
		{"six characters", "12345 abcdef", "12345 *", []string{"12345", "abcdef", "", "       "}},
		{"six with its spaces", "a 1234 b", "a*b", []string{" 1234 "}},
		{"overlapping", "<abcdefghij>", "<*>", []string{"abcdefg", "defghij"}},
		{"one within another", "secret secret-two", "* *", []string{"secret-two", "secret"}},
		{"overlapping itself", "ababababa.", "*a.", []string{"ababab"}},
		{"a near miss", "hunter3 hunte", "hunter3 hunte", []string{"hunter2"}},
		{"each line", "+second line\n", "+*\n", []string{"first line\r\n  second line\r\n"}},
		{"a short last line", "MIIEvQIBADANBg\nAg==\nAg==\n", "*\n*\nAg==\n", []string{"MIIEvQIBADANBg\nAg==\n"}},
		{"only short lines", "> abc\ndef\nabc\n", "> *\n*\nabc\n", []string{"abc\ndef"}},
		{"cut short", strings.Repeat("long", 9) + "…", "*…", []string{strings.Repeat("long", 20)}},
		{"JSON", `"p\u00e4\"\u00df'\\n#{x}\/\ud83d\ude00\u003c\u001b\u00a0z"`, `"*"`, []string{odd}},
		{"Ruby", `"p\u00E4\"\u00DF'\\n\#{x}/\u{1F600}<\e\u00A0z"`, `"*"`, []string{odd}},
		{"Python", `'pä"ß\'\\n#{x}/😀<\x1b\xa0z'`, `'*'`, []string{odd}},
		{"Python's ascii", `'p\xe4"\xdf\'\\n#{x}/\U0001f600<\x1b\xa0z'`, `'*'`, []string{odd}},
		{"Python's bytes", `b'p\xc3\xa4"\xc3\x9f\'\\n#{x}/\xf0\x9f\x98\x80<\x1b\xc2\xa0z'`, `b'*'`, []string{odd}},
		{"octal", `$'caf\303\251-key'`, `$'*'`, []string{"café-key"}},
		{"Puppet's quoting", `'a\b\'cdef'`, `'*'`, []string{`a\b'cdef`}},
		{"YAML's and a shell's quoting", `'it''s me' 'it'\''s me' 'it'"'"'s me'`, `'*' '*' '*'`, []string{"it's me"}},
		{"a URL", "db://u:p%40ss%2Fword@h 100%", "db://u:*@h 100%", []string{"p@ss/word"}},
		{"a URL's escape within JSON", `"a\"b%41c"`, `"*"`, []string{`a"b%41c`}},
		{"JSON within JSON", `"{\"k\":\"ab\\\"cdef\"}"`, `"{\"k\":\"*\"}"`, []string{`ab"cdef`}},
		{"a key in JSON", `{"key":"first line\nsecond line\n"}`, `{"key":"*\n*\n"}`, []string{"first line\nsecond line\n"}},
		{"after a backslash", `C:\nonsense`, `C:\*`, []string{"nonsense"}},
		{"basic authentication", "Basic YWRtaW46aHVudGVyMg== sent", "Basic *== sent", []string{"hunter2"}},
		{"base64 of something else", "YWRtaW46aHVudGVyMw==", "YWRtaW46aHVudGVyMw==", []string{"hunter2"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			m, want := knowing(c.secrets...), strings.ReplaceAll(c.want, "*", Hidden)
			if got := m.String(c.text); got != want {
				t.Errorf("String gave %q, want %q", got, want)
			}
			for size := 1; size <= len(c.text); size++ {
				if got := streamed(m, c.text, size); got != want {
					t.Fatalf("writes of %d bytes gave %q, want %q", size, got, want)
				}
			}
		})
	}
}

var anySecret = rapid.StringOfN(rapid.RuneFrom([]rune("abnux019\\\"'%/<é😀\t\x01")), MinLength, 80, -1).
	Filter(func(s string) bool { return strings.TrimSpace(s) == s })

func TestAnySecretInAnyEscaping(t *testing.T) {
	toJSON := func(s string) string { text, _ := json.Marshal(s); return string(text[1 : len(text)-1]) }
	toGo := func(s string) string { text := strconv.QuoteToASCII(s); return text[1 : len(text)-1] }
	rapid.Check(t, func(t *rapid.T) {
		secret := anySecret.Draw(t, "secret")
		text := secret
		for _, escape := range rapid.SliceOfN(rapid.SampledFrom([]func(string) string{toJSON, toGo, url.QueryEscape}), 0, maxLayers).Draw(t, "escapes") {
			text = escape(text)
		}
		if got := knowing(secret).String("[ " + text + " ]"); got != "[ "+Hidden+" ]" {
			t.Fatalf("%q became %q", text, got)
		}
	})
}

// No digit that carries a whole six bits of the secret may survive.
func TestAnySecretInBase64(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := anySecret.Draw(t, "secret")
		before := strings.Repeat("~", rapid.IntRange(0, 130).Draw(t, "before"))
		after := strings.Repeat("~", rapid.IntRange(0, 130).Draw(t, "after"))
		encoding := rapid.SampledFrom([]*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding}).Draw(t, "encoding")
		width := rapid.SampledFrom([]int{60, 64, 76, 1000}).Draw(t, "width")
		prefix := rapid.SampledFrom([]string{"", "    ", "+", "Notice: /Stage[main]/Main/Exec[x]/returns: "}).Draw(t, "prefix")
		newline := rapid.SampledFrom([]string{"\n", "\r\n", `\n`}).Draw(t, "newline")
		var text string
		for line := range slices.Chunk([]byte(encoding.EncodeToString([]byte(before+secret+after))), width) {
			text += prefix + string(line) + newline
		}
		m := knowing(secret)
		got := m.String(text)
		if stream := streamed(m, text, rapid.IntRange(1, 200).Draw(t, "size")); stream != got {
			t.Fatalf("a Writer gave\n%s\nand String\n%s", stream, got)
		}
		// The n of \n is a digit too, so it may be hidden with the word after it.
		lines := strings.Split(strings.ReplaceAll(got, `\`+Hidden, `\n`+Hidden), newline)
		for digit := (len(before)*8 + 5) / 6; digit < (len(before)+len(secret))*8/6; digit++ {
			if line := strings.TrimPrefix(lines[digit/width], prefix); strings.TrimRight(line, "=") != Hidden {
				t.Fatalf("digit %d shows in\n%s", digit, got)
			}
		}
	})
}

func TestLinesAreNotHeldWithoutCause(t *testing.T) {
	var out bytes.Buffer
	w := knowing("hunter2", "BEGIN KEY\nMIIEvQIBADANBg\nAg==\nEND OF KEY").Writer(&out)
	for _, step := range [][2]string{
		{"Notice: it ends in hunt\n", "Notice: it ends in hunt\n"},
		{strings.Repeat("x", 76) + "\n\n", strings.Repeat("x", 76) + "\n\n"},
		{"whole\nhun", "whole\n"},
		{"ter2\n", Hidden + "\n"},
		{"free\nMIIEvQIBADANBg\n", "free\n"},
		{"other\n", Hidden + "\nother\n"},
	} {
		out.Reset()
		if _, _ = io.WriteString(w, step[0]); out.String() != step[1] {
			t.Errorf("writing %q passed on %q, want %q", step[0], out.String(), step[1])
		}
	}
}

func TestAnEndlessLineIsPassedOnMasked(t *testing.T) {
	m := knowing(`top"secret`)
	text := strings.Repeat(`. top\"secret top"secret dG9wInNlY3JldA `, 20000)
	for _, size := range []int{997, maxHeld + 1} {
		if got := streamed(m, text, size); strings.Trim(got, ". *") != "" || strings.Count(got, ".") != 20000 {
			t.Errorf("writes of %d bytes left %.40q", size, strings.Trim(got, ". *"))
		}
	}
	var out bytes.Buffer
	if _, _ = io.WriteString(m.Writer(&out), strings.Repeat(".", 10*maxHeld)); out.Len() < 9*maxHeld {
		t.Errorf("only %d bytes were passed on", out.Len())
	}
}

func TestAddWhileWriting(t *testing.T) {
	var m Masker
	var wg sync.WaitGroup
	for host := range 8 {
		wg.Go(func() {
			var out strings.Builder
			w := m.Writer(&out)
			for i := range 200 {
				secret := fmt.Sprintf("pillar-%d-%03d", host, i)
				m.Add(secret)
				fmt.Fprintln(w, secret)
			}
			if want := strings.Repeat(Hidden+"\n", 200); out.String() != want {
				t.Errorf("got %q", out.String())
			}
		})
	}
	wg.Wait()
}

func FuzzMasker(f *testing.F) {
	f.Add("hunter2", `\u{1F600}\ud83d hunter2 %4 aHVudGVyMg \`, 3)
	f.Add("a\nb\nc\\x41\nd", strings.Repeat("QUJD", 16)+"\n+\n", 70)
	f.Fuzz(func(t *testing.T, secret, text string, size int) {
		m := knowing(secret)
		for _, got := range []string{m.String(text + secret + text), streamed(m, text+secret+text, max(1, size))} {
			if len(strings.TrimSpace(secret)) >= MinLength && !strings.Contains(secret, "*") && strings.Contains(got, secret) {
				t.Errorf("%q shows in %q", secret, got)
			}
		}
	})
}

// BenchmarkWriter shows whether the cost depends on the number of secrets.
func BenchmarkWriter(b *testing.B) {
	line := []byte("Notice: /Stage[main]/Apache/File[/etc/apache2/sites-available/50-review.conf]/content: password changed to '{sha256}9f86d081884c7d659a2feaa0c55ad015'\n")
	for _, secrets := range []int{10, 1000, 100000} {
		b.Run(fmt.Sprint(secrets, "-secrets"), func(b *testing.B) {
			var m Masker
			for i := range secrets {
				m.Add(fmt.Sprintf("password-%x", i*2654435761), fmt.Sprintf("%x-token", i*2654435761))
			}
			w := m.Writer(io.Discard)
			b.SetBytes(int64(len(line)))
			for b.Loop() {
				_, _ = w.Write(line)
			}
		})
	}
}
