package mask

import (
	"bytes"
	"slices"
)

const (
	// minWord is the length of the shortest secret in base64.
	minWord = MinLength * 8 / 6
	// minWrapped is the narrowest base64 that is taken to go on in the next line.
	// Tools wrap at 60, 64 or 76. A piece is shorter, so it spans at most two lines.
	minWrapped = 48
	// alignments is the number of places in a word at which the encoding may have begun.
	alignments = 4
)

// sextets has each digit's value plus one, in both the standard and the URL alphabet.
var sextets = func() (table [256]byte) {
	for i, c := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/" {
		table[c] = byte(i) + 1
	}
	table['-'], table['_'] = table['+'], table['/']
	return table
}()

// decode appends the whole bytes of a word. Unlike encoding/base64 it takes
// either alphabet, and a word that was cut anywhere.
func decode(out, word []byte) []byte {
	var bits, count uint
	for _, c := range word {
		bits = bits<<6 | uint(sextets[c]-1)
		count += 6
		if count >= 8 {
			count -= 8
			out = append(out, byte(bits>>count))
		}
	}
	return out
}

// nextWord returns the first run of base64 digits from an offset. It is empty
// if there is none.
func nextWord(text []byte, from int) span {
	for from < len(text) && sextets[text[from]] == 0 {
		from++
	}
	end := from
	for end < len(text) && sextets[text[end]] != 0 {
		end++
	}
	return span{from, end}
}

// wrapped returns the end of a line's base64 if it may go on in the next line.
func wrapped(line []byte) []byte {
	line = bytes.TrimRight(line, "\r\n")
	tail := line[max(0, len(line)-minWrapped):]
	if nextWord(tail, 0) != (span{0, minWrapped}) {
		return nil
	}
	return tail
}

// inBase64 finds the words that encode a secret, or a part of one that is
// wrapped. The whole word is hidden, since its digits straddle the secret's ends.
func (f *finder) inBase64(text []byte, layers int) (found []span) {
	var tail []byte // of the line above
	var above span  // the word that it ends
	offset := 0
	for line := range bytes.Lines(text) {
		var last span
		for w := nextWord(line, 0); w.start < w.end; w = nextWord(line, w.end) {
			word, here := line[w.start:w.end], span{offset + w.start, offset + w.end}
			// The rest of wrapped base64 is a line's first word, or after a log's
			// prefix its last.
			if tail != nil && (last == span{} || nextWord(line, w.end).start == len(line)) && f.continues(tail, word, layers) {
				found = append(found, above, here)
			} else if len(word) >= minWord && f.encodes(word, span{len(word), 0}, layers) {
				found = append(found, here)
			}
			last = here
		}
		tail, above, offset = wrapped(line), last, offset+len(line)
	}
	return found
}

// continues reports whether a secret starts in tail and ends in word.
func (f *finder) continues(tail, word []byte, layers int) bool {
	if f.encodes(slices.Concat(tail, word[:min(len(word), minWrapped)]), span{len(tail), len(tail)}, layers) {
		return true
	}
	// In a diff the line starts with + or -. Those are base64 digits too, so try again without the
	// first one.
	return (word[0] == '+' || word[0] == '-') &&
		f.encodes(slices.Concat(tail, word[1:min(len(word), minWrapped)]), span{len(tail), len(tail)}, layers)
}

// encodes reports whether a word holds a secret that starts before the digit at
// across.start and ends after the one before across.end.
func (f *finder) encodes(word []byte, across span, layers int) bool {
	for skip := range min(alignments, len(word)-minWord+1) {
		f.decoded[layers] = decode(f.decoded[layers][:0], word[skip:])
		for _, s := range f.find(f.decoded[layers], layers) {
			if skip+s.start*8/6 < across.start && skip+(s.end*8+5)/6 > across.end {
				return true
			}
		}
	}
	return false
}
