package source

import (
	"strings"

	"bridge/groups"
	"bridge/internal/ansible/expr"
	"bridge/internal/ansible/ini"
	"bridge/internal/text/textfile"
)

func (p *Parser) readINI(file string, text []byte) error {
	for line, err := range ini.Groups(file, text, groups.Ungrouped, p.HoldsPatterns) {
		switch {
		case err != nil:
		case line.IsHeader && line.Kind == ini.Vars:
			err = p.addGroup(RequireGroup, line.Pos, line.Group)
		case line.IsHeader:
			err = p.addGroup(DefineGroup, line.Pos, line.Group)
		case line.Kind == ini.Children:
			child, _ := ini.CutComment(line.Text)
			err = p.addChild(RequireChild, line.Pos, line.Group, child)
		case line.Kind == ini.Vars:
			err = p.readVariable(line.Pos, line.Group, line.Text)
		default:
			err = p.readHost(line.Pos, line.Group, line.Text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Parser) readVariable(pos textfile.Pos, group, line string) error {
	key, value, ok := strings.Cut(line, "=")
	if !ok {
		return pos.Errorf("this is not key=value; write hosts under [%s]", group)
	}
	vars := p.Vars.Protect(pos.File, map[string]any{strings.TrimSpace(key): expr.Literal(strings.TrimSpace(value))})
	p.setVars(pos, group, vars)
	return nil
}

func (p *Parser) readHost(pos textfile.Pos, group, line string) error {
	words, err := ini.SplitWords(line)
	if err != nil {
		return pos.Errorf("%w", err)
	}
	first := strings.Fields(line)[0]
	if strings.Contains(first, `\`) && !strings.ContainsAny(first, `'"`) {
		words[0] = first // a regex, which must keep its backslashes
	}
	vars := make(map[string]any, len(words)-1)
	for i, word := range words[1:] {
		key, value, ok := strings.Cut(word, "=")
		if !ok { // the error must not show the word, which may be half of a password
			return pos.Errorf("word %d is not key=value; write one host a line, quote a value with spaces, and start a comment with #", i+2)
		}
		vars[key] = expr.Literal(value)
	}
	p.Vars.Protect(pos.File, vars)
	p.addHosts(pos, group, words[0], vars)
	return nil
}
