package translate

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// maxGuardedLength bounds the SQL of guards within guards, which triples at each level.
const maxGuardedLength = 8000

// arithmetic returns the term for sql, which computes with operands of one class.
func arithmetic(sql string, operands ...term) term {
	result := term{sql: sql, class: operands[0].class}
	if result.class != floating {
		return result
	}
	for _, operand := range operands {
		inputs := operand.inputs
		if inputs == nil && !operand.constant {
			inputs = []string{operand.sql}
		}
		for _, input := range inputs {
			if !slices.Contains(result.inputs, input) {
				result.inputs = append(result.inputs, input)
			}
		}
	}
	return result
}

// guarded makes arithmetic of doubles treat NaN as PostgreSQL does. A node holds NaN
// as text, which SQLite would take for 0, and SQLite gives NULL where a result is NaN.
func (p *parser) guarded(t term) term {
	if t.inputs == nil {
		return t
	}
	sql := "CASE WHEN " + strings.Join(t.inputs, " IS NULL OR ") + " IS NULL THEN NULL" +
		" WHEN 'NaN' IN (" + strings.Join(t.inputs, ", ") + ") THEN 'NaN'" +
		" ELSE coalesce(" + t.sql + ", 'NaN') END"
	p.require(len(sql) <= maxGuardedLength, "deeply nested arithmetic")
	if p.obstacle != "" {
		return term{}
	}
	return term{sql: sql, class: floating}
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?(e[-+]?\d{1,3})?$`)

// numeral returns the constant of a class that is spelled so.
func (p *parser) numeral(spelling string, of class) term {
	p.require(plainNumber.MatchString(spelling), "the number "+spelling)
	if p.obstacle != "" {
		return term{}
	}
	if of != floating {
		return term{sql: "(" + spelling + ")", class: of, constant: true}
	}
	// SQLite may read a decimal as the double next to the nearest, but it divides exactly.
	number, _ := new(big.Rat).SetString(spelling) // the pattern has checked it
	p.require(isExactInteger(number.Num()) && isExactInteger(number.Denom()), "the number "+spelling)
	sql := "CAST(" + number.Num().String() + " AS REAL)"
	if !number.IsInt() {
		sql = "(" + sql + " / " + number.Denom().String() + ")"
	}
	return term{sql: sql, class: floating, constant: true}
}

// isExactInteger reports whether both an integer of SQLite's and a double can hold n.
func isExactInteger(n *big.Int) bool {
	_, accuracy := n.Float64()
	return n.IsInt64() && accuracy == big.Exact
}
