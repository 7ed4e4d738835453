package console

import (
	"encoding/hex"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/value"
	"github.com/satchel/satchel/rejects"
)

// changeForm is a change of a reject, with the fields that correct it.
type changeForm struct {
	rejects.Change
	Fields []field
	// Settable is set if values can be given to it.
	Settable bool
}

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

func newChangeForm(c rejects.Change, editable bool, posted url.Values) changeForm {
	form := changeForm{Change: c, Settable: editable && c.Op != "delete"}
	for _, column := range c.Columns {
		f := field{Column: column}
		if form.Settable && !column.Gone && column.Wrote != nil {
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
func (f field) edit() (*rejects.Literal, error) {
	typed := f.ID != "" && digest([]byte(f.Text)) != f.Was
	switch {
	case typed && f.Use != "" && f.Text != "":
		return nil, fmt.Errorf("%s has both a typed value and another choice; keep one", f.Name)
	case f.Use == "null":
		return &rejects.Literal{}, nil
	case f.Use == "empty":
		return &rejects.Literal{Value: ""}, nil
	case f.Use == "node":
		return f.Wrote, nil
	case f.Use == "hub" && f.Hub != nil:
		return f.Hub, nil
	case f.Use != "":
		return nil, fmt.Errorf("%s has no such value any more; choose again", f.Name)
	case !typed:
		return nil, nil
	}
	// What is typed keeps the manner of what it replaces.
	switch wrote := f.Wrote.Value.(type) {
	case int64, float64:
		return &rejects.Literal{Value: value.Numeric.Convert(f.Text)}, nil
	case []byte:
		digits := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(strings.Join(strings.Fields(f.Text), "")), "x'"), "'")
		blob, err := hex.DecodeString(digits)
		if err != nil {
			return nil, fmt.Errorf("%s holds bytes; type them in hexadecimal, as x'00ff'", f.Name)
		}
		return &rejects.Literal{Value: blob}, nil
	case string:
		if strings.Contains(wrote, "\r\n") {
			return &rejects.Literal{Value: strings.ReplaceAll(f.Text, "\n", "\r\n")}, nil
		}
	}
	return &rejects.Literal{Value: f.Text}, nil
}

// readCorrection returns what a posted form changes.
func readCorrection(changes []changeForm, posted url.Values) (rejects.Correction, error) {
	c := rejects.Correction{Prefer: rejects.Side(posted.Get("prefer")), Renumber: posted.Has("renumber"), Approve: posted.Has("approve")}
	for _, change := range changes {
		target := rejects.Target{Change: change.Number}
		part := func(name string) string { return posted.Get(fmt.Sprint(name, ".", change.Number)) }
		if part("skip") != "" {
			c.Skip = append(c.Skip, target)
			continue
		}
		for _, f := range change.Fields {
			if edited, err := f.edit(); err != nil {
				return c, fmt.Errorf("change %d: %w", change.Number, err)
			} else if edited != nil {
				c.Set = append(c.Set, rejects.Edit{Target: target, Column: f.Name, Value: *edited})
			}
		}
		if column := strings.TrimSpace(part("column")); column != "" {
			c.Set = append(c.Set, rejects.Edit{Target: target, Column: column, Value: rejects.Literal{Value: part("value")}})
		} else if part("value") != "" {
			return c, fmt.Errorf("change %d: name the column that the extra value is for", change.Number)
		}
	}
	return c, nil
}
