package expr

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dlclark/regexp2/v2"
)

// takes returns a function with some parameters, whose names are separated by spaces.
func takes(params string, run func(*call) any) function {
	return function{params: strings.Fields(params), run: run}
}

var (
	defaultFilter = function{params: []string{"default_value?", "boolean?"}, lenient: true, run: func(c *call) any {
		if is[*UndefinedError](c.subject) || truthy(c.args["boolean"]) && !truthy(c.subject) {
			return c.arg("default_value", "")
		}
		return c.subject
	}}
	lengthFilter = takes("", func(c *call) any { return len(c.items()) })
	searchTest   = takes("pattern ignorecase?", func(c *call) any { return search(c) != nil })
)

var filters = map[string]function{
	"default": defaultFilter, "d": defaultFilter, "length": lengthFilter, "count": lengthFilter,
	"lower":   takes("", func(c *call) any { return strings.ToLower(Text(c.subject)) }),
	"upper":   takes("", func(c *call) any { return strings.ToUpper(Text(c.subject)) }),
	"trim":    takes("", func(c *call) any { return strings.TrimSpace(Text(c.subject)) }),
	"string":  takes("", func(c *call) any { return Text(c.subject) }),
	"list":    takes("", func(c *call) any { return c.items() }),
	"first":   takes("", func(c *call) any { return index(c.items(), 0) }),
	"last":    takes("", func(c *call) any { return index(c.items(), -1) }),
	"split":   takes("sep? maxsplit?", split),
	"replace": takes("old new", func(c *call) any { return replace(c, Text(c.subject), Text(c.args["old"]), Text(c.args["new"])) }),
	"bool": takes("", func(c *call) any {
		return slices.Contains([]string{"yes", "on", "1", "1.0", "true"}, strings.ToLower(Text(c.subject)))
	}),
	"int": takes("default?", func(c *call) any {
		if f, ok := toNumber(c.subject); ok {
			return int(f)
		}
		return c.arg("default", 0)
	}),
	"float": takes("default?", func(c *call) any {
		if f, ok := toNumber(c.subject); ok {
			return f
		}
		return c.arg("default", 0.0)
	}),
	"join": takes("d?", func(c *call) any {
		var texts []string
		for _, item := range c.items() {
			texts = append(texts, Text(item))
		}
		return strings.Join(texts, Text(c.arg("d", "")))
	}),
	"ternary": takes("true_val false_val", func(c *call) any { return c.args[strconv.FormatBool(truthy(c.subject))+"_val"] }),
	"intersect": takes("other", func(c *call) any {
		other := as[[]any](c, c.args["other"])
		return c.distinct(func(item any) bool { return c.holds(other, item) })
	}),
	"difference": takes("other", func(c *call) any {
		other := as[[]any](c, c.args["other"])
		return c.distinct(func(item any) bool { return !c.holds(other, item) })
	}),
	"sort":          takes("", sortItems),
	"map":           takes("filter? container? key? attribute?", mapItems),
	"regex_replace": takes("pattern replacement? ignorecase?", regexReplace),
	"regex_search": takes("pattern", func(c *call) any {
		if m := search(c); m != nil {
			return m.String()
		}
		return nil
	}),
}

var tests = map[string]function{
	"defined":   {lenient: true, run: func(c *call) any { return !is[*UndefinedError](c.subject) }},
	"undefined": {lenient: true, run: func(c *call) any { return is[*UndefinedError](c.subject) }},
	"none":      {lenient: true, run: func(c *call) any { return c.subject == nil }},
	"string":    {lenient: true, run: func(c *call) any { return is[string](c.subject) }},
	"mapping":   {lenient: true, run: func(c *call) any { return is[map[string]any](c.subject) }},
	"boolean":   {lenient: true, run: func(c *call) any { return is[bool](c.subject) }},
	"true":      {lenient: true, run: func(c *call) any { return c.subject == true }},
	"false":     {lenient: true, run: func(c *call) any { return c.subject == false }},
	"number":    {lenient: true, run: func(c *call) any { _, ok := number(c.subject); return ok }},
	"even":      takes("", func(c *call) any { return as[int](c, c.subject)%2 == 0 }),
	"odd":       takes("", func(c *call) any { return as[int](c, c.subject)%2 != 0 }),
	"eq":        comparing("=="), "equalto": comparing("=="), "ne": comparing("!="), "in": comparing("in"),
	"lt": comparing("<"), "le": comparing("<="), "gt": comparing(">"), "ge": comparing(">="),
	"contains": takes("value", func(c *call) any {
		ok, err := c.compare("in", c.args["value"], c.subject)
		c.check(err)
		return ok
	}),
	"search": searchTest, "regex": searchTest,
	"match": {params: searchTest.params, run: searchTest.run, anchored: true},
}

var methods = map[string]function{
	"startswith": affix(strings.HasPrefix), "endswith": affix(strings.HasSuffix),
	"strip": trimming(strings.Trim), "lstrip": trimming(strings.TrimLeft), "rstrip": trimming(strings.TrimRight),
	"lower": takes("", func(c *call) any { return strings.ToLower(c.text()) }),
	"upper": takes("", func(c *call) any { return strings.ToUpper(c.text()) }),
	"split": takes("sep? maxsplit?", split),
	"replace": takes("old new", func(c *call) any {
		return replace(c, c.text(), as[string](c, c.args["old"]), as[string](c, c.args["new"]))
	}),
	"isdigit": takes("", func(c *call) any { return c.text() != "" && strings.Trim(c.text(), "0123456789") == "" }),
	"find": takes("sub", func(c *call) any {
		if before, _, found := strings.Cut(c.text(), as[string](c, c.args["sub"])); found {
			return len([]rune(before))
		}
		return -1
	}),
	"keys": takes("", func(c *call) any { return anys(slices.Sorted(maps.Keys(as[map[string]any](c, c.subject)))) }),
	"get": takes("key default?", func(c *call) any {
		if v := index(as[map[string]any](c, c.subject), c.args["key"]); !is[*UndefinedError](v) {
			return v
		}
		return c.args["default"]
	}),
}

// distinct returns the items of the subject that pass a test, each once.
func (c *call) distinct(keep func(any) bool) []any {
	kept := []any{}
	for _, item := range c.items() {
		if keep(item) && !c.holds(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// sortItems sorts numbers, or texts without regard to letter case, as Jinja does.
func sortItems(c *call) any {
	sorted := slices.Clone(c.items())
	slices.SortStableFunc(sorted, func(a, b any) int {
		if is[string](a) && is[string](b) {
			return strings.Compare(strings.ToLower(Text(a)), strings.ToLower(Text(b)))
		}
		x, okA := number(a)
		y, okB := number(b)
		if !okA || !okB {
			c.check(fmt.Errorf("cannot compare %s with %s", kindOf(a), kindOf(b)))
		}
		return cmp.Compare(x, y)
	})
	return sorted
}

func comparing(op string) function {
	return takes("other", func(c *call) any {
		ok, err := c.compare(op, c.subject, c.args["other"])
		c.check(err)
		return ok
	})
}

func affix(has func(s, affix string) bool) function {
	return takes("text", func(c *call) any {
		choices, ok := c.args["text"].([]any)
		if !ok {
			choices = []any{c.args["text"]}
		}
		return slices.ContainsFunc(choices, func(choice any) bool { return c.within(has, c.text(), as[string](c, choice)) })
	})
}

func trimming(trim func(s, cutset string) string) function {
	return takes("chars?", func(c *call) any { return trim(c.text(), as[string](c, c.arg("chars", " \t\r\n\v\f"))) })
}

func split(c *call) any {
	most := as[int](c, c.arg("maxsplit", -1))
	if c.args["sep"] == nil && most < 0 {
		return anys(strings.Fields(c.text()))
	}
	sep := as[string](c, c.args["sep"])
	if sep == "" {
		c.check(errors.New("the separator is empty"))
	}
	if most >= 0 {
		most = min(most, MaxLength) + 1
	}
	return anys(strings.SplitN(c.text(), sep, most))
}

func replace(c *call, s, old, with string) any {
	if strings.Count(s, old)*len(with) > MaxLength {
		c.check(errTooLong)
		return nil
	}
	return strings.ReplaceAll(s, old, with)
}

func search(c *call) *regexp2.Match {
	re := c.regex()
	if re == nil {
		return nil
	}
	m, err := re.FindStringMatch(Text(c.subject))
	c.check(err)
	return m
}

// backreference matches what a replacement spells differently in Python and regexp2.
var backreference = regexp.MustCompile(`\$|\\\\|\\\d{1,2}|\\g<\w+>`)

func regexReplace(c *call) any {
	with := backreference.ReplaceAllStringFunc(as[string](c, c.arg("replacement", "")), func(s string) string {
		switch s {
		case "$":
			return "$$"
		case `\\`:
			return `\`
		}
		return "${" + strings.TrimSuffix(strings.TrimPrefix(s[1:], "g<"), ">") + "}"
	})
	re, subject := c.regex(), Text(c.subject)
	if len(subject)*len(with) > 16*MaxLength {
		c.check(errTooLong)
	}
	if c.err != nil {
		return nil
	}
	result, err := re.Replace(subject, with, -1, -1)
	c.check(err)
	return result
}

// mapItems is map('extract', CONTAINER, KEY) and map(attribute=NAME), with which
// plays turn a group into its hosts' addresses.
func mapItems(c *call) any {
	var keys []any
	switch key := c.args["key"].(type) {
	case []any:
		keys = key
	case string, int:
		keys = []any{key}
	}
	extracts := c.args["filter"] == "extract" && c.args["container"] != nil
	attribute, ok := c.args["attribute"].(string)
	if ok && len(c.args) == 1 {
		keys = anys(strings.Split(attribute, "."))
	} else if !extracts {
		c.check(errors.New("write map('extract', CONTAINER, KEY) or map(attribute=NAME)"))
	}
	mapped := []any{}
	for _, item := range c.items() {
		if extracts {
			item = index(c.args["container"], item)
		}
		for _, key := range keys {
			item = index(item, key)
		}
		if missing, ok := item.(*UndefinedError); ok {
			c.check(missing)
		}
		mapped = append(mapped, item)
	}
	return mapped
}
