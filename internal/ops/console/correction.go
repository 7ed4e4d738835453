package console

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/model/value"
	"github.com/satchel/satchel/rejects"
)

// changeForm is a change of a reject, with the fields that correct it.
type changeForm struct {
	rejects.Change
	Fields []field
	// Extras are values for columns that the change does not write.
	Extras []extra
	// Faults are what the last trial found wrong with it.
	Faults []string
}

type extra struct{ Column, Text string }

// field is a column of a change. In a form it has three parts: the text, a
// digest of the text as it was first shown, and a choice that stands in for
// typing. A browser rewrites line ends and cannot carry every byte, so a value
// is an edit only if its text differs from what was shown.
type field struct {
	rejects.Column
	// ID is in the names of its parts. It is empty if it cannot be edited.
	ID        string
	Text, Was string
	Use       string
	// Hint says what a blank field keeps.
	Hint  string
	Lines int
}

func newChangeForm(c rejects.Change, posted url.Values) changeForm {
	form := changeForm{Change: c}
	texts := posted[fmt.Sprint("value.", c.Number)]
	for i, column := range posted[fmt.Sprint("column.", c.Number)] {
		if i < len(texts) && column+texts[i] != "" {
			form.Extras = append(form.Extras, extra{strings.TrimSpace(column), texts[i]})
		}
	}
	for _, column := range c.Columns {
		f := field{Column: column}
		if !column.Gone && column.Wrote != nil {
			f.ID = fmt.Sprintf("%d.%s", c.Number, digest([]byte(column.Name)))
			f.Text, f.Hint = typeable(column.Wrote.Value)
			f.Was, f.Lines = digest([]byte(f.Text)), min(strings.Count(f.Text, "\n")+len(f.Text)/40+1, 8)
			if posted.Has("was." + f.ID) {
				f.Text, f.Was, f.Use = lineFeeds.Replace(posted.Get("text."+f.ID)), posted.Get("was."+f.ID), posted.Get("use."+f.ID)
			}
		}
		form.Fields = append(form.Fields, f)
	}
	return form
}

// correctedChanges returns the numbers of those for which a form has anything typed, chosen or ticked.
func correctedChanges(posted url.Values) (numbers []int) {
	for name, values := range posted {
		part, id, _ := strings.Cut(name, ".")
		digits, _, _ := strings.Cut(id, ".")
		number, err := strconv.Atoi(digits)
		corrected := part != "was" && strings.Join(values, "") != ""
		if part == "text" {
			corrected = digest([]byte(lineFeeds.Replace(values[0]))) != posted.Get("was."+id)
		}
		if corrected && err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

var lineFeeds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// typeable returns the text with which a value's field starts. One that a
// browser would not give back whole starts blank, with a hint.
func typeable(v any) (text, hint string) {
	const kept = "kept as written"
	switch v := v.(type) {
	case nil:
		return "", "NULL"
	case string:
		hidden := func(r rune) bool { return !unicode.IsGraphic(r) && !strings.ContainsRune("\t\r\n\u200c\u200d", r) }
		if len(v) > fullBytes || !utf8.ValidString(v) || strings.ContainsFunc(v, hidden) {
			return "", kept
		}
		return lineFeeds.Replace(v), ""
	case []byte:
		if len(v) > fullBytes/8 {
			return "", kept
		}
		return "x'" + hex.EncodeToString(v) + "'", ""
	}
	return value.Show(v), ""
}

// edit returns the value that the operator has given the field, or nil.
func (f field) edit() (*rejects.Edit, error) {
	typed := f.ID != "" && digest([]byte(f.Text)) != f.Was
	edit := &rejects.Edit{Column: f.Name}
	switch {
	case typed && f.Use != "" && f.Text != "":
		return nil, fmt.Errorf("%s has both a typed value and another choice; keep one", f.Name)
	case f.Use == "null":
	case f.Use == "empty":
		edit.Value.Value = ""
	case f.Use == "node":
		edit.Value = *f.Wrote
	case f.Use == "hub" && f.Hub != nil:
		edit.Value = *f.Hub
	case f.Use != "":
		return nil, fmt.Errorf("%s has no such value any more; choose again", f.Name)
	case !typed:
		return nil, nil
	default:
		edit.Value.Value, edit.AsTyped = f.Text, true
		if wrote, _ := f.Wrote.Value.(string); strings.Contains(wrote, "\r\n") {
			edit.Value.Value = strings.ReplaceAll(f.Text, "\n", "\r\n")
		}
	}
	return edit, nil
}

// readCorrection returns what a posted form changes, or all that is wrong with it.
func readCorrection(changes []changeForm, posted url.Values) (rejects.Correction, error) {
	c := rejects.Correction{
		Prefer: rejects.Side(posted.Get("prefer")), Renumber: posted.Has("renumber"), Approve: posted.Has("approve"),
	}
	// The order of the edits must not depend on the page, since a trial's digests have it.
	slices.SortFunc(changes, func(a, b changeForm) int { return a.Number - b.Number })
	var faults []string
	for _, change := range changes {
		target := rejects.Target{Change: change.Number}
		if posted.Has(fmt.Sprint("skip.", change.Number)) {
			c.Skip = append(c.Skip, target)
		}
		for _, f := range change.Fields {
			edit, err := f.edit()
			if err != nil {
				faults = append(faults, fmt.Sprintf("change %d: %v", change.Number, err))
			} else if edit != nil {
				edit.Target = target
				c.Set = append(c.Set, *edit)
			}
		}
		for _, e := range change.Extras {
			if e.Column == "" {
				faults = append(faults, fmt.Sprintf("change %d: name the column for the extra value", change.Number))
			}
			typed := rejects.Literal{Value: e.Text}
			c.Set = append(c.Set, rejects.Edit{Target: target, Column: e.Column, Value: typed, AsTyped: true})
		}
	}
	if len(faults) > 0 {
		return c, errors.New(strings.Join(faults, "; "))
	}
	return c, nil
}
