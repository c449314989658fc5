package pgregex

import "testing"

func TestItMatchesAsPostgreSQLDoes(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"a.b", "a\nb", true}, {"a$", "a\n", false}, {"^b", "a\nb", false}, {`a\Z`, "a", true},
		{`^\w+$`, "é_1", true}, {`\W`, "é", false}, {`^[\w-]+$`, "a-b", true}, {"[[:upper:]]", "É", true},
		{"(?i)WEB", "web", true}, {"[]a]", "]", true}, {"[^]a]", "]", false}, {"a{,2}", "a{,2}", true}, {"^a{2}$", "aa", true},
	} {
		if re, err := Compile(c.pattern); err != nil || re.MatchString(c.text) != c.want {
			t.Errorf("%q on %q is not %v: %v", c.pattern, c.text, c.want, err)
		}
	}
}

func TestItRefusesWhatWouldDiffer(t *testing.T) {
	for _, pattern := range []string{
		`\b`, `\y`, `\z`, `\pL`, `\Qa\E`, `\x41B`, `(a)\1`, "(?=a)", "(?m)^a", "a(?i)", "(?P<n>a)", "***=a", "^*",
		"a{1", "a{256}", "[a-c-e]", `[\w-z]`, "[[.a.]]", "[[:<:]]", "[", "(", `\`,
	} {
		if _, err := Compile(pattern); err == nil {
			t.Errorf("%q is accepted", pattern)
		}
	}
}
