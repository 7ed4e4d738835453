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
	Fields []columnField
	// Extras are values for columns that the change does not write.
	Extras []extraField
	// Faults are what the last trial found wrong with the change.
	Faults []string
}

// extraField is a value that the operator has typed for a column of their own choice.
type extraField struct{ Column, Text string }

// columnField is a column of a change, in the form. It has three inputs: the text, a
// digest of the text as it was first shown, and a choice that stands in for
// typing. A browser rewrites line ends and cannot carry every byte, so a value
// is an edit only if its text differs from what was shown.
type columnField struct {
	rejects.Column
	// ID is in the names of the inputs. It is empty if the column cannot be edited.
	ID string
	// Text is what the field holds, and Was the digest of what it held at first.
	Text, Was string
	// Use is the choice: "", "null", "empty", "node" or "hub".
	Use string
	// Hint says what a blank field keeps.
	Hint string
	// Lines is the height of the field.
	Lines int
}

// newChangeForm returns the form of a change, with whatever was posted for it.
func newChangeForm(c rejects.Change, posted url.Values) changeForm {
	form := changeForm{Change: c}
	texts := posted[fmt.Sprint("value.", c.Number)]
	for i, column := range posted[fmt.Sprint("column.", c.Number)] {
		if i < len(texts) && column+texts[i] != "" {
			form.Extras = append(form.Extras, extraField{Column: strings.TrimSpace(column), Text: texts[i]})
		}
	}
	for _, column := range c.Columns {
		form.Fields = append(form.Fields, newColumnField(c.Number, column, posted))
	}
	return form
}

func newColumnField(change int, column rejects.Column, posted url.Values) columnField {
	const lineBytes, maxLines = 40, 8
	f := columnField{Column: column}
	if column.Gone || column.Wrote == nil {
		return f
	}
	f.ID = fmt.Sprintf("%d.%s", change, digest([]byte(column.Name)))
	f.Text, f.Hint = initialText(column.Wrote.Value)
	f.Was = digest([]byte(f.Text))
	f.Lines = min(strings.Count(f.Text, "\n")+len(f.Text)/lineBytes+1, maxLines)
	if posted.Has("was." + f.ID) {
		f.Text = toLineFeeds.Replace(posted.Get("text." + f.ID))
		f.Was = posted.Get("was." + f.ID)
		f.Use = posted.Get("use." + f.ID)
	}
	return f
}

// correctedChanges returns the numbers of the changes for which a form has anything typed, chosen or ticked.
func correctedChanges(posted url.Values) (numbers []int) {
	for name, values := range posted {
		input, id, _ := strings.Cut(name, ".")
		digits, _, _ := strings.Cut(id, ".")
		number, err := strconv.Atoi(digits)
		corrected := input != "was" && strings.Join(values, "") != ""
		if input == "text" {
			corrected = digest([]byte(toLineFeeds.Replace(values[0]))) != posted.Get("was."+id)
		}
		if corrected && err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

var toLineFeeds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// initialText returns the text with which a value's field starts. A value that a
// browser would not give back whole starts blank, with a hint.
func initialText(v any) (text, hint string) {
	const kept = "kept as written"
	switch v := v.(type) {
	case nil:
		return "", "NULL"
	case string:
		hidden := func(r rune) bool { return !unicode.IsGraphic(r) && !strings.ContainsRune("\t\r\n\u200c\u200d", r) }
		if len(v) > fullBytes || !utf8.ValidString(v) || strings.ContainsFunc(v, hidden) {
			return "", kept
		}
		return toLineFeeds.Replace(v), ""
	case []byte:
		if len(v) > fullBytes/8 {
			return "", kept
		}
		return "x'" + hex.EncodeToString(v) + "'", ""
	}
	return value.Show(v), ""
}

// edit returns the value that the operator has given the field, or nil.
func (f columnField) edit() (*rejects.Edit, error) {
	typed := f.ID != "" && digest([]byte(f.Text)) != f.Was
	edit := &rejects.Edit{Column: f.Name}
	switch {
	case typed && f.Use != "" && f.Text != "":
		return nil, fmt.Errorf("%s has both a typed value and another choice; keep one", f.Name)
	case f.Use == "null":
		edit.Value.Value = nil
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
		edit.AsTyped = true
		edit.Value.Value = f.Text
		// The typed text gets the line ends of the value that the node wrote.
		if wrote, _ := f.Wrote.Value.(string); strings.Contains(wrote, "\r\n") {
			edit.Value.Value = strings.ReplaceAll(f.Text, "\n", "\r\n")
		}
	}
	return edit, nil
}

// readCorrection returns what a posted form changes, or all that is wrong with it.
func readCorrection(changes []changeForm, posted url.Values) (rejects.Correction, error) {
	c := rejects.Correction{
		Prefer:   rejects.Side(posted.Get("prefer")),
		Renumber: posted.Has("renumber"),
		Approve:  posted.Has("approve"),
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
